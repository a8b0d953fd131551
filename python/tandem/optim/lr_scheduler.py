"""Learning rates that change as training goes on. Each schedule lists its arguments in order."""

import copy
import math
from bisect import bisect_right
from collections import Counter
from functools import partialmethod
from itertools import pairwise
from types import FunctionType
from typing import Any

from tandem import _C, Tensor
from tandem._missing import missing_from
from tandem.optim.optimizer import Optimizer, Options, _bind, required

__getattr__ = missing_from(__name__)


def _for_each_group(optimizer: Optimizer, value: Any) -> list[Any]:
    count = len(optimizer.param_groups)
    if isinstance(value, list | tuple) and len(value) != count:
        raise ValueError(f"expected a value for each of {count} groups, but got {len(value)}")
    return list(value) if isinstance(value, list | tuple) else [value] * count


class LRScheduler:
    """The base of schedules. A subclass defines `get_lr`, which may read `last_epoch`."""

    _get_lr_called_within_step = _is_initial = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self.optimizer = optimizer
        for group in optimizer.param_groups if last_epoch == -1 else ():
            group.setdefault("initial_lr", copy.deepcopy(group["lr"]))
        self.base_lrs, self.last_epoch = self._values("initial_lr"), last_epoch
        self._initial_step()

    def get_lr(self) -> list[float]:
        """Computes each group's rate for the step that is being made."""
        raise NotImplementedError(f"{type(self).__name__} defines no get_lr()")

    def get_last_lr(self) -> list[float]:
        """The rates that the last step gave the groups."""
        return self._last_lr

    def step(self, epoch: Any = None) -> None:
        """Goes on to the next epoch, or to the given one."""
        self._step_count += 1
        self._update_lr(epoch)

    def state_dict(self) -> Options:
        """Every attribute but the optimizer, which holds the rates in force."""
        return {k: v for k, v in vars(self).items() if k not in ("optimizer", "_scale_fn")}

    def load_state_dict(self, state_dict: Options) -> None:
        """Takes over a `state_dict()`, PyTorch's too."""
        vars(self).update(state_dict)

    def _values(self, key: str) -> list[float]:
        return [group[key] for group in self.optimizer.param_groups]

    def _set(self, **options: Any) -> None:
        for key, given in options.items():
            for i, value in enumerate(_for_each_group(self.optimizer, given)):
                group = self.optimizer.param_groups[i]
                is_shared = isinstance(group.get(key), Tensor)  # The caller may hold it too.
                group[key] = group[key].fill_(value) if is_shared else value

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        self.step()
        self._is_initial = False

    def _update_lr(self, epoch: Any = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._get_lr_called_within_step = True
        jump = getattr(self, "_get_closed_form_lr", self.get_lr)
        self._set(lr=list(self.get_lr() if epoch is None else jump()))
        self._get_lr_called_within_step, self._last_lr = False, self._values("lr")


_LRScheduler = LRScheduler


class _Builtin(LRScheduler):
    """A schedule whose arguments become attributes, and whose formula the library knows by name."""

    _name, _arguments = "", Options()

    def __init_subclass__(cls, **arguments: Any) -> None:
        if arguments:
            cls._name, cls._arguments = cls.__name__, arguments | {"last_epoch": -1}

    def __init__(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> None:
        options = _bind(self, self._arguments, args, kwargs)
        self.optimizer, self.last_epoch = optimizer, options.pop("last_epoch")
        vars(self).update(self._attributes(options))
        super().__init__(optimizer, self.last_epoch)

    def _attributes(self, o: Options) -> Options:
        reached = (int(step) for step in o.get("milestones", ()) if step == int(step))
        return o | {"milestones": Counter(reached)} if "milestones" in o else o

    def _rates(self, chains: bool, **more: float) -> list[float]:
        rates = self._values("lr")
        for i, group in enumerate(self.optimizer.param_groups):
            rates[i], momentum = _C._scheduled(self._name, group | vars(self) | more, i, chains)
            if momentum is not None and "betas" in group:
                group["betas"] = (momentum, *group["betas"][1:])
            elif momentum is not None:
                group["momentum"] = momentum
        return rates

    get_lr: Any = partialmethod(_rates, True)
    _get_closed_form_lr = partialmethod(_rates, False)


class LambdaLR(LRScheduler):
    """Sets the first rate times `lr_lambda(epoch)`."""

    def __init__(self, optimizer: Optimizer, lr_lambda: Any, last_epoch: int = -1) -> None:
        self.lr_lambdas = _for_each_group(optimizer, lr_lambda)
        super().__init__(optimizer, last_epoch)

    def get_lr(self, rates: list[float] | None = None) -> list[float]:
        pairs = zip(rates or self.base_lrs, self.lr_lambdas, strict=True)
        return [rate * factor(self.last_epoch) for rate, factor in pairs]

    def state_dict(self) -> Options:
        held = [None if isinstance(f, FunctionType) else dict(vars(f)) for f in self.lr_lambdas]
        return super().state_dict() | {"lr_lambdas": held}

    def load_state_dict(self, state_dict: Options) -> None:
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})
        for function, held in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=True):
            vars(function).update(held or {})


class MultiplicativeLR(LambdaLR):
    """Multiplies the rate by `lr_lambda(epoch)`."""

    def get_lr(self, rates: list[float] | None = None) -> list[float]:
        return self._values("lr") if self._is_initial else super().get_lr(self._values("lr"))


class StepLR(_Builtin, step_size=required, gamma=0.1):
    """Multiplies the rate by `gamma` once every `step_size` steps."""


class MultiStepLR(_Builtin, milestones=required, gamma=0.1):
    """Multiplies the rate by `gamma` at each of the `milestones`."""


class ExponentialLR(_Builtin, gamma=required):
    """Multiplies the rate by `gamma` at every step."""


class ConstantLR(_Builtin, factor=1 / 3, total_iters=5):
    """Multiplies the rate by `factor` for the first `total_iters` steps."""


class LinearLR(_Builtin, start_factor=1 / 3, end_factor=1.0, total_iters=5):
    """Multiplies the rate by a factor that changes evenly."""


class PolynomialLR(_Builtin, total_iters=5, power=1.0):
    """Lowers the rate to 0, as a power of the share of the steps that is left."""


class CosineAnnealingLR(_Builtin, T_max=required, eta_min=0.0):
    """Follows a cosine, which is down at `eta_min` after `T_max` steps."""


class CosineAnnealingWarmRestarts(_Builtin, T_0=required, T_mult=1, eta_min=0.0):
    """Falls along half a cosine, at first in `T_0` steps, and then starts again."""

    def step(self, epoch: Any = None) -> None:
        """Goes on by one, or to `epoch`, which may be a fraction."""
        self.T_cur, self.T_i = _C._step_restarts(vars(self), epoch)
        self.last_epoch = self.last_epoch if epoch is None else math.floor(epoch) - 1
        self._update_lr()


class _Cycle(_Builtin):
    def _start(self, o: Options, **rates: Any) -> Options:
        cycles, known = o["cycle_momentum"], self.optimizer.defaults
        if cycles and "betas" not in known and "momentum" not in known:
            raise ValueError("the optimizer has no momentum to cycle; pass cycle_momentum=False")
        if self.last_epoch == -1:
            self._set(**rates, **{k: o[k] for k in ("max_momentum", "base_momentum") if cycles})
        return {"cycle_momentum": cycles, "use_beta1": "betas" in known}


_CYCLIC = {"base_lr": required, "max_lr": required, "step_size_up": 2000, "step_size_down": None}
_CYCLIC |= {"mode": "triangular", "gamma": 1.0, "scale_fn": None, "scale_mode": "cycle"}


class CyclicLR(_Cycle, **_CYCLIC, cycle_momentum=True, base_momentum=0.8, max_momentum=0.9):
    """Goes back and forth between two rates, while the momentum does the opposite."""

    def _attributes(self, o: Options) -> Options:
        if o["mode"] not in ("triangular", "triangular2", "exp_range") and not o["scale_fn"]:
            raise ValueError(f"CyclicLR has no mode {o['mode']!r}")
        up, down = o["step_size_up"], o["step_size_down"]
        self.total_size, self._scale_fn_custom = up + (up if down is None else down), None
        self.step_ratio, self._scale_fn = up / self.total_size, o["scale_fn"]
        for key in ("max_lr", "max_momentum", "base_momentum"):
            setattr(self, f"{key}s", _for_each_group(self.optimizer, o[key]))
        usual = "iterations" if o["mode"] == "exp_range" else "cycle"
        self.scale_mode, self.mode = o["scale_mode"] if o["scale_fn"] else usual, o["mode"]
        return {"gamma": o["gamma"]} | self._start(o, lr=o["base_lr"], initial_lr=o["base_lr"])

    def get_lr(self) -> list[float]:
        epoch = self.last_epoch
        at = 1 + epoch // self.total_size if self.scale_mode == "cycle" else epoch
        return self._rates(True, scale=self._scale_fn(at)) if self._scale_fn else self._rates(True)


_ONE = {"max_lr": required, "total_steps": None, "epochs": None, "steps_per_epoch": None}
_ONE |= {"pct_start": 0.3, "anneal_strategy": "cos", "cycle_momentum": True, "base_momentum": 0.85}
_ONE |= {"max_momentum": 0.95, "div_factor": 25.0, "final_div_factor": 1e4, "three_phase": False}


class OneCycleLR(_Cycle, **_ONE):
    """Rises to `max_lr` and falls far below the start, while the momentum does the opposite."""

    def _attributes(self, o: Options) -> Options:
        total = o["total_steps"] or (o["epochs"] or 0) * (o["steps_per_epoch"] or 0)
        peak, self._anneal_func_type = o["pct_start"] * total - 1, o["anneal_strategy"]
        if total < 1 or not -1 <= peak < total or o["anneal_strategy"] not in ("cos", "linear"):
            raise ValueError("OneCycleLR needs steps, a pct_start in [0, 1], and 'cos' or 'linear'")
        ends = [(peak, "max_lr", "base_momentum"), (total - 1, "min_lr", "max_momentum")]
        ends[1:1] = [(2 * peak, "initial_lr", "max_momentum")] * o["three_phase"]
        keys = ("start_lr", "start_momentum", "end_step", "end_lr", "end_momentum")
        phases = pairwise([(0, "initial_lr", "max_momentum"), *ends])
        self._schedule_phases = [dict(zip(keys, a[1:] + b, strict=True)) for a, b in phases]
        first = [lr / o["div_factor"] for lr in _for_each_group(self.optimizer, o["max_lr"])]
        self.total_steps, last = total, [lr / o["final_div_factor"] for lr in first]
        return self._start(o, initial_lr=first, max_lr=o["max_lr"], min_lr=last)


class ChainedScheduler(LRScheduler):
    """Steps several schedules at once."""

    def __init__(self, schedulers: list[Any], optimizer: Optimizer | None = None) -> None:
        self._schedulers, self.optimizer = schedulers, optimizer or schedulers[0].optimizer
        if any(schedule.optimizer is not self.optimizer for schedule in schedulers):
            raise ValueError("the schedules must all be of one optimizer")
        self._last_lr = self._values("lr")

    def step(self) -> None:  # type: ignore[override]
        for schedule in self._schedulers:
            schedule.step()
        self._last_lr = self._values("lr")

    def state_dict(self) -> Options:
        return super().state_dict() | {"_schedulers": [s.state_dict() for s in self._schedulers]}

    def load_state_dict(self, state_dict: Options) -> None:
        super().load_state_dict(state_dict | {"_schedulers": self._schedulers})
        for schedule, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            schedule.load_state_dict(state)


class SequentialLR(ChainedScheduler):
    """One schedule after another. Each takes over at a milestone, from its own step 0."""

    def __init__(self, optimizer: Any, schedulers: Any, milestones: Any, last_epoch: int = -1):
        super().__init__(schedulers, optimizer)
        if len(milestones) != len(schedulers) - 1:
            raise ValueError("SequentialLR needs one milestone fewer than it has schedules")
        self._milestones, self.last_epoch, parts = milestones, last_epoch + 1, list(schedulers)
        for part in parts:  # Each has made its first step, which is taken back.
            parts += getattr(part, "_schedulers", ())
            if not hasattr(part, "_schedulers"):
                part.last_epoch -= 1
        self._set(lr=self._values("initial_lr"))
        schedulers[bisect_right(milestones, 0)]._initial_step()
        self._last_lr = self._values("lr")

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        schedule = self._schedulers[bisect_right(self._milestones, self.last_epoch)]
        schedule._update_lr(0) if self.last_epoch in self._milestones else schedule.step()
        self._last_lr = self._values("lr")


_PLATEAU = {"mode": "min", "factor": 0.1, "patience": 10, "threshold": 1e-4}
_PLATEAU |= {"threshold_mode": "rel", "cooldown": 0, "min_lr": 0, "eps": 1e-8}


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rates by `factor` when a metric has stopped improving."""

    def __init__(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> None:
        o = _bind(self, _PLATEAU, args, kwargs)
        worst = {"min": math.inf, "max": -math.inf}.get(o["mode"])
        if o["factor"] >= 1 or not worst or o["threshold_mode"] not in ("rel", "abs"):
            raise ValueError("expected a factor below 1, 'min' or 'max', and 'rel' or 'abs'")
        self.optimizer, self.min_lrs = optimizer, _for_each_group(optimizer, low := o.pop("min_lr"))
        self.default_min_lr = None if isinstance(low, list | tuple) else low
        vars(self).update(mode_worse=worst, best=worst, **o)
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0
        self._last_lr = self._values("lr")

    def step(self, metrics: float | Tensor, epoch: Any = None) -> None:  # type: ignore[override]
        """Takes the metric's next value."""
        after = _C._step_plateau(vars(self), float(metrics), self._values("lr"))
        self.best, self.num_bad_epochs, self.cooldown_counter, [*self._last_lr] = after
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._set(lr=self._last_lr)
