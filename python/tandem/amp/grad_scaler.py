"""Loss scaling, which keeps small float16 gradients from underflowing."""

import warnings
from typing import Any

import tandem
from tandem import _C, Tensor
from tandem.optim.optimizer import Optimizer, Options, _bind

_RULE = {"growth_factor": 2.0, "backoff_factor": 0.5, "growth_interval": 2000}
_ARGUMENTS = {"device": "cuda", "init_scale": 65536.0, **_RULE, "enabled": True}


class GradScaler:
    """Scales the loss up, and the gradients back down. It skips a step if one is not finite."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        o = _bind(self, _ARGUMENTS, args, kwargs)
        self._enabled = bool(o["enabled"])
        needs_gpu = str(o["device"]) == "cuda" and not tandem._types._cuda_is_cpu
        if self._enabled and needs_gpu and not tandem.cuda.is_available():
            warnings.warn("there is no GPU, so this GradScaler is disabled", stacklevel=2)
            self._enabled = False
        if self._enabled and not (o["growth_factor"] > 1 and o["backoff_factor"] < 1):
            raise ValueError("GradScaler needs a growth_factor above 1 and a backoff_factor below")
        self._state = {"scale": o["init_scale"], "_growth_tracker": 0} | {k: o[k] for k in _RULE}
        # Since the last update(): whether each optimizer's gradients were finite, and who stepped.
        self._finite: dict[Optimizer, Tensor] = {}
        self._stepped: set[Optimizer] = set()

    def scale(self, outputs: Any) -> Any:
        """A loss, or each in a list or a tuple, times the scale."""
        if not self._enabled or isinstance(outputs, list | tuple):
            return type(outputs)(map(self.scale, outputs)) if self._enabled else outputs
        return (outputs.float() if outputs.element_size() < 4 else outputs) * self.get_scale()

    def unscale_(self, optimizer: Optimizer) -> None:
        """Divides the gradients by the scale, as `step` does unless this has. Clip after it."""
        if optimizer in self._finite:
            raise RuntimeError("these gradients have been unscaled since the last update()")
        if self._enabled:
            params = dict.fromkeys(p for group in optimizer.param_groups for p in group["params"])
            grads = [p.grad for p in params if p.grad is not None]
            if any(grad.dtype == tandem.float16 for grad in grads):
                raise ValueError("float16 gradients would underflow; keep parameters in float32")
            device = grads[0].device if grads else "cpu"
            self._finite[optimizer] = _C._unscale_gradients(grads, self.get_scale(), device)

    def step(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        """Steps if the gradients are finite. Reading that breaks a compiled graph."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if optimizer in self._stepped or "closure" in kwargs:
            raise RuntimeError("step() takes no closure, and an optimizer only once an update()")
        if optimizer not in self._finite:
            self.unscale_(optimizer)
        self._stepped.add(optimizer)
        return optimizer.step(*args, **kwargs) if self._finite[optimizer] else None

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """Lowers the scale if a step was skipped, and raises it after many that were not."""
        finite, self._finite, self._stepped, s = self._finite.values(), {}, set(), self._state
        if new_scale is not None:
            s["scale"] = float(new_scale)
        elif finite:
            s["scale"], s["_growth_tracker"] = _C._step_scale(s, all(finite))

    def get_scale(self) -> float:
        """The scale, which is 1 if it is not enabled."""
        return float(self._state["scale"]) if self._enabled else 1.0

    def is_enabled(self) -> bool:
        """Whether it scales at all."""
        return self._enabled

    def state_dict(self) -> Options:
        """The scale, the count of good steps and the options, or nothing if it is not enabled."""
        return dict(self._state) if self._enabled else {}

    def load_state_dict(self, state_dict: Options) -> None:
        """Takes over a `state_dict()`, PyTorch's too."""
        if self._enabled:
            self._state = {key: state_dict[key] for key in self._state}
