"""The optimizers. Each lists its arguments in order, and the library knows its step by name."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

import tandem
from tandem import _C
from tandem._missing import unsupported
from tandem._submodules import place
from tandem.optim.optimizer import Optimizer, Options, ParamsT, _bind

# But for maximize, these choose among PyTorch's implementations, and change no result.
_FLAGS = {"foreach": None, "maximize": False, "differentiable": False, "capturable": False}
_ADAM = {"lr": 1e-3, "betas": (0.9, 0.999), "eps": 1e-8, "weight_decay": 0}
_DECAY, _START = {"decoupled_weight_decay": False}, {"initial_accumulator_value": 0}


class _Signature:
    """Shows `inspect` an optimizer's arguments, unless a subclass has its own."""

    def __get__(self, instance: object, owner: Any) -> Signature | None:
        defaults = {"params": Parameter.empty, **owner._arguments}
        listed = [
            Parameter(k, Parameter.POSITIONAL_OR_KEYWORD, default=x) for k, x in defaults.items()
        ]
        return Signature(listed) if owner.__init__ is _Builtin.__init__ else None


class _Builtin(Optimizer):
    _name, _arguments = "", Options()
    _fit_tensor = staticmethod(lambda loaded, p: loaded)  # A step gives it the type that it needs.
    __signature__ = _Signature()

    def __init_subclass__(cls, **arguments: Any) -> None:
        if arguments:
            cls._name, cls._arguments = cls.__name__, arguments | _FLAGS | {"fused": None}
            place("tandem.optim", cls.__name__.lower(), cls)

    def __init__(self, params: ParamsT, *args: Any, **kwargs: Any) -> None:
        options = _bind(self, self._arguments, args, kwargs)
        wrong = [key for key, x in options.items() if isinstance(x, float | int) and not x >= 0]
        wrong += ["betas" for beta in options.get("betas", ()) if not 0 <= beta < 1]
        if options.get("nesterov") and (options["dampening"] or not options["momentum"]):
            wrong += ["momentum", "dampening"]
        if wrong or options.get("rho", 0) > 1:
            raise ValueError(f"{self._name}: invalid { {k: options[k] for k in wrong or ['rho']} }")
        if options.get("max_eval", 0) is None:
            options["max_eval"] = options["max_iter"] * 5 // 4
        super().__init__(params, options)

    def __setstate__(self, state: Options) -> None:
        super().__setstate__(state)
        for own in self.state.values():  # Older releases of PyTorch saved a number.
            if isinstance(own.get("step"), int | float):
                own["step"] = tandem.tensor(own["step"], dtype=tandem.float32, device="cpu")

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates the parameters. It first calls `closure`, if any, and returns its loss."""
        loss = None if closure is None else tandem.enable_grad()(closure)()
        for group in self.param_groups:
            _C._step_group(self._name, group["params"], group, self.state)
        return loss


class SGD(_Builtin, lr=1e-3, momentum=0, dampening=0, weight_decay=0, nesterov=False):
    """Stochastic gradient descent, with or without momentum."""


class Adam(_Builtin, **_ADAM, amsgrad=False, **_DECAY):
    """Steps along the mean gradient, divided by its root mean square."""


class AdamW(Adam, **_ADAM | {"weight_decay": 0.01}, amsgrad=False, decoupled_weight_decay=True):
    """Adam whose weight decay shrinks the parameters, and stays out of the averages."""


class Adamax(_Builtin, **_ADAM | {"lr": 2e-3}):
    """Adam with a decaying maximum in place of the root mean square."""


class NAdam(_Builtin, **_ADAM | {"lr": 2e-3}, momentum_decay=4e-3, **_DECAY):
    """Adam with Nesterov's momentum."""


class RAdam(_Builtin, **_ADAM, **_DECAY):
    """Adam that trusts the mean square only as far as it has seen gradients."""


class RMSprop(_Builtin, lr=0.01, alpha=0.99, eps=1e-8, weight_decay=0, momentum=0, centered=False):
    """Divides the gradient by its root mean square."""


class Adadelta(_Builtin, lr=1.0, rho=0.9, eps=1e-6, weight_decay=0):
    """RMSprop whose rate is the root mean square of its own steps."""


class Adagrad(_Builtin, lr=0.01, lr_decay=0, weight_decay=0, **_START, eps=1e-10):
    """Divides the gradient by the root of all its squares so far."""


_LIMITS = {"max_iter": 20, "max_eval": None, "tolerance_grad": 1e-7, "tolerance_change": 1e-9}
_HISTORY: Options = {"func_evals": 0, "n_iter": 0, "d": None, "t": 0, "old_dirs": ()}
_HISTORY |= {"old_stps": (), "ro": (), "H_diag": 1, "prev_flat_grad": None, "prev_loss": 0}


class LBFGS(_Builtin, lr=1, **_LIMITS, history_size=100, line_search_fn=None):
    """A quasi-Newton method for one group of parameters. Its step needs a closure."""

    _fit_tensor = staticmethod(lambda loaded, p: loaded.to(p) if loaded.dim() else loaded.item())

    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """Iterates on `closure`, which sets the gradients. Returns the first of its losses."""
        (group,), losses = self.param_groups, list[Any]()
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            unsupported(f"line_search_fn={group['line_search_fn']!r}")

        def evaluate() -> float:
            losses[1:] = [closure()]
            return float(losses[-1])

        state = self.state[group["params"][0]]
        before: Any = [state.get(key, start) for key, start in _HISTORY.items()]
        after = _C._step_lbfgs(group["params"], evaluate, before, group)
        for key, value in zip(_HISTORY, after, strict=True):
            state[key] = list(value) if isinstance(value, tuple) else value
        return losses[0]
