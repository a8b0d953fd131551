"""The distributions whose formulas and checks are the library's. Python holds their parameters."""

from functools import cached_property
from typing import Any

import tandem
from tandem import _C, Tensor
from tandem.distributions import constraints
from tandem.distributions.constraints import nonnegative, positive, real, real_vector, simplex
from tandem.distributions.distribution import Distribution as Distribution
from tandem.optim.optimizer import _bind, required


def _asks(name: str) -> Any:
    return lambda self: _C._ask_distribution(self._described(), name)


def _at(name: str) -> Any:
    def evaluate(self: Any, value: Tensor | float) -> Tensor:
        described = self._described()
        value = value if isinstance(value, Tensor) else described[1][0].new_tensor(value)
        return _C._ask_distribution(described, name, value)

    return evaluate


def _lazy(name: str) -> Any:
    """A parameter that is made on first use, with its history even if that is under no_grad."""
    return cached_property(lambda self: tandem.enable_grad()(_asks(name))(self))


class _Builtin(Distribution):
    _parameters, _arguments = tuple[str, ...](), dict[str, Any]()
    _of_batch: Any = property(lambda self: (*self.arg_constraints, "_param"))
    mean, mode, variance, stddev = map(property, map(_asks, ("mean", "mode", "variance", "stddev")))
    log_prob, cdf, icdf = map(_at, ("log_prob", "cdf", "icdf"))
    has_rsample, entropy = True, _asks("entropy")

    def __init_subclass__(cls, support: Any = None, **parameters: Any) -> None:
        super().__init_subclass__()
        if parameters:
            cls.support, cls.arg_constraints, cls._parameters = support, parameters, (*parameters,)
            cls._arguments = dict.fromkeys(parameters, required) | {"validate_args": None}

    def __init__(self, *args: Any, validate_args: bool | None = None, **kwargs: Any) -> None:
        if kwargs or len(args) != len(self._parameters):
            *given, flag = _bind(self, self._arguments, args, kwargs).values()
            args, validate_args = tuple(given), validate_args if flag is None else flag
        vars(self).update(zip(self._parameters, tensors := _C._broadcast_all(args), strict=True))
        shape, event = tensors[0].shape, tensors[0].shape[-1:] if self._name == "Dirichlet" else ()
        super().__init__(shape[:-1] if event else shape, event, validate_args)

    def _described(self) -> tuple[str, list[Tensor], bool]:
        return self._name, [getattr(self, key) for key in self._parameters], self._validate_args

    def _admit(self, form: str, wanted: str, validate: Any, *given: Tensor) -> Tensor:
        """Checks parameters that come in one of several forms, and gives the one to keep."""
        checks = self._validate_args = self._validate_args if validate is None else validate
        return _C._ask_distribution((f"{self._name}.{form}", given, checks), wanted, None, True)

    def _validate_parameters(self) -> None:
        _C._ask_distribution(self._described(), "check", None, True)

    def sample(self, sample_shape: Any = ()) -> Any:
        if type(self).rsample is not _Builtin.rsample and self.has_rsample:
            return super().sample(sample_shape)  # It follows a subclass's rsample.
        return _C._sample_distribution(self._described(), sample_shape, False)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        """Draws samples whose gradient reaches the parameters."""
        return _C._sample_distribution(self._described(), sample_shape, True)


class Normal(_Builtin, support=real, loc=real, scale=positive):
    """The Gaussian, whose `scale` is its standard deviation."""


class LogNormal(_Builtin, support=positive, loc=real, scale=positive):
    """The exponential of a Normal with this location and scale."""


class Laplace(_Builtin, support=real, loc=real, scale=positive):
    """Falls exponentially on both sides of `loc`."""


class Gumbel(_Builtin, support=real, loc=real, scale=positive):
    """The limit of the largest of many samples."""


class Cauchy(_Builtin, support=real, loc=real, scale=positive):
    """The ratio of two Gaussians, which has no mean."""


_RANGE = property(lambda self: constraints.interval(self.low, self.high))
_CLASSES = property(lambda self: constraints.integer_interval(0, self._num_events - 1))
_UNIT = constraints.unit_interval


class Uniform(_Builtin, support=_RANGE, low=real, high=real):
    """Over [low, high)."""


class Exponential(_Builtin, support=nonnegative, rate=positive):
    """The wait for an event that comes at a constant `rate`."""


class Gamma(_Builtin, support=nonnegative, concentration=positive, rate=positive):
    """The wait for `concentration` such events."""


class Beta(_Builtin, support=_UNIT, concentration1=positive, concentration0=positive):
    """Over [0, 1], drawn towards 1 by `concentration1` and towards 0 by `concentration0`."""


class Dirichlet(_Builtin, support=simplex, concentration=constraints.independent(positive, 1)):
    """Over vectors of probabilities."""


class MultivariateNormal(_Builtin, support=real_vector, loc=real_vector):
    """A Gaussian over vectors, by its covariance, or that one's inverse or Cholesky factor."""

    _matrices = ("covariance_matrix", "precision_matrix", "scale_tril")
    covariance_matrix, precision_matrix, scale_tril = map(_lazy, _matrices)
    _of_batch = ("loc", *_matrices)

    def __init__(self, loc: Tensor, *args: Any, **kwargs: Any) -> None:
        o = _bind(self, dict.fromkeys((*self._matrices, "validate_args")), args, kwargs)
        if len(keys := [key for key in self._matrices if o[key] is not None]) != 1:
            raise ValueError(f"MultivariateNormal needs exactly one of {self._matrices}")
        factor = self._admit(keys[0], "factor", o["validate_args"], loc, o[keys[0]])
        self.loc, self._unbroadcasted_scale_tril = loc, factor
        self.loc = self.mean  # It has the whole batch.
        self._batch_shape, self._event_shape = self.loc.shape[:-1], self.loc.shape[-1:]

    def _described(self) -> tuple[str, list[Tensor], bool]:
        parameters = [self.loc, self._unbroadcasted_scale_tril]
        return f"{self._name}.scale_tril", parameters, self._validate_args


class _Discrete(_Builtin):
    has_rsample, has_enumerate_support, rsample = False, True, Distribution.rsample
    probs, logits = _lazy("probs"), _lazy("logits")
    param_shape: Any = property(lambda self: self._param.shape)
    _num_events: Any = property(lambda self: self._param.shape[-1])

    def __init__(self, probs: Any = None, logits: Any = None, validate_args: Any = None) -> None:
        if (probs is None) == (logits is None):
            raise ValueError(f"{self._name} needs either probs or logits, and not both")
        key, given = ("logits", logits) if probs is None else ("probs", probs)
        given = given if isinstance(given, Tensor) else _C._broadcast_all([given])[0]
        self._param = vars(self)[key] = self._admit(key, key, validate_args, given)
        self._parameters, shape = (key,), tuple(given.shape)
        self._batch_shape = shape if self._name == "Bernoulli" else shape[:-1]
        self._event_shape = shape[-1:] if self._name == "OneHotCategorical" else ()

    def _described(self) -> tuple[str, list[Tensor], bool]:
        key = self._parameters[-1]
        return f"{self._name}.{key}", [getattr(self, key)], self._validate_args

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Every value that it can take, along a new first dimension."""
        values = _C._ask_distribution(self._described(), "enumerate_support")
        return values.expand(-1, *self._extended_shape()) if expand else values


class Bernoulli(_Discrete, support=constraints.boolean, probs=_UNIT, logits=real):
    """Over 0 and 1, by the probability or the logit of a 1."""


class Categorical(_Discrete, support=_CLASSES, probs=simplex, logits=real_vector):
    """Over the classes along the last dimension of `probs` or `logits`, which it normalises."""


class OneHotCategorical(_Discrete, support=constraints.one_hot, probs=simplex, logits=real_vector):
    """A Categorical whose samples are rows of zeros with a 1."""
