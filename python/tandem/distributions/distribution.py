"""What all distributions share."""

import copy
import re
from functools import cached_property
from typing import Any, Self

import tandem
from tandem import _C, Size, Tensor
from tandem._submodules import place


def _lacking(name: str) -> Any:
    def refuse(self: object, *_: Any, **__: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} has no {name}")

    return refuse


class Distribution:
    """A batch of distributions. A sample is [*sample_shape, *batch_shape, *event_shape]."""

    has_rsample = has_enumerate_support = False
    _name, _validate_args = "", __debug__
    arg_constraints: Any = {}  # noqa: RUF012
    support: Any = None
    _of_batch: tuple[str, ...] | None = None  # The attributes that expand() must expand.

    batch_shape: Any = property(lambda self: Size(self._batch_shape))
    event_shape: Any = property(lambda self: Size(self._event_shape))
    mean, mode, variance = (property(_lacking(name)) for name in ("mean", "mode", "variance"))
    stddev: Any = property(lambda self: self.variance.sqrt())
    perplexity: Any = property(lambda self: self.entropy().exp)
    rsample, log_prob, entropy = map(_lacking, ("rsample", "log_prob", "entropy"))
    cdf, icdf, enumerate_support = map(_lacking, ("cdf", "icdf", "enumerate_support"))

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("tandem.distributions._") and cls.__name__[0] != "_":
            cls._name = cls.__name__
            place("tandem.distributions", re.sub(r"\B([A-Z])", r"_\1", cls.__name__).lower(), cls)

    def __init__(self, batch_shape: Any = (), event_shape: Any = (), validate_args: Any = None):
        self._batch_shape, self._event_shape = batch_shape, event_shape
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            self._validate_parameters()

    def __repr__(self) -> str:
        held = {key: vars(self)[key] for key in self.arg_constraints if key in vars(self)}
        shown = (f"{key}: {x if x.numel() == 1 else x.shape}" for key, x in held.items())
        return f"{type(self).__name__}({', '.join(shown)})"

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Sets whether distributions check their parameters, and the values that they are given."""
        Distribution._validate_args = bool(value)

    def sample(self, sample_shape: Any = ()) -> Any:
        """Draws samples that have no gradient."""
        with tandem.no_grad():
            return self.rsample(sample_shape)

    def expand(self, batch_shape: Any, _instance: Any = None) -> Self:
        """The same distributions, broadcast to a larger batch."""
        if self._of_batch is None:
            _lacking("expand")(self)
        new = copy.copy(self) if _instance is None else _instance
        vars(new).update(vars(self) | vars(new), _batch_shape=Size(batch_shape))
        for key in vars(self).keys() & set(self._of_batch or ()):
            part = vars(self)[key]
            shape = part.shape if isinstance(part, Tensor) else part.batch_shape
            vars(new)[key] = part.expand((*batch_shape, *shape[len(self._batch_shape) :]))
        return new

    def _extended_shape(self, sample_shape: Any = ()) -> Size:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _get_checked_instance(self, cls: type, _instance: Any = None) -> Any:
        return self.__new__(type(self)) if _instance is None else _instance

    def _validate_parameters(self) -> None:
        for key, constraint in self.arg_constraints.items():
            if key in vars(self) or not isinstance(getattr(type(self), key), cached_property):
                problem = f"{type(self).__name__}: {key} breaks its constraint"
                _C._check_all(problem, constraint.check(getattr(self, key)))

    def _validate_sample(self, value: Tensor) -> None:
        name, event = type(self).__name__, self.event_shape
        if not isinstance(value, Tensor) or value.shape[value.dim() - len(event) :] != event:
            raise ValueError(f"{name}: the value must be a tensor whose shape ends in {event}")
        if self.support is not None:
            _C._check_all(f"{name}: the value is outside the support", self.support.check(value))
