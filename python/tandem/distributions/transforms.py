"""Invertible maps of samples, for TransformedDistribution."""

import copy
import math
from functools import partialmethod, reduce
from typing import Any

import tandem
from tandem import _C, Tensor
from tandem._missing import missing_from
from tandem.distributions import constraints
from tandem.distributions.utils import _sum_rightmost

__getattr__ = missing_from(__name__)


class Transform:
    """A subclass defines `_call`, `_inverse`, `log_abs_det_jacobian`, `domain` and `codomain`."""

    bijective, _cache_size = False, 0
    _cached_x_y: Any = (None, None)  # With a cache, the last result maps back to its own input.
    inv: Any = property(lambda self: _InverseTransform(self))
    event_dim: Any = property(lambda self: self.domain.event_dim)

    def __init__(self, cache_size: int = 0) -> None:
        self._cache_size = cache_size

    def __call__(self: Any, x: Tensor) -> Any:
        pair = self._cached_x_y if x is self._cached_x_y[0] else (x, self._call(x))
        self._cached_x_y = pair if self._cache_size else (None, None)
        return pair[1]

    def _inv_call(self: Any, y: Tensor) -> Any:
        pair = self._cached_x_y if y is self._cached_x_y[1] else (self._inverse(y), y)
        self._cached_x_y = pair if self._cache_size else (None, None)
        return pair[0]

    def with_cache(self, cache_size: int = 1) -> Any:
        """The same transform, with or without a cache."""
        vars(new := copy.copy(self)).update(_cache_size=cache_size)
        return new

    def forward_shape(self, shape: Any) -> Any:
        """The shape of its result."""
        return shape

    inverse_shape = forward_shape


class _InverseTransform(Transform):
    def __init__(self, inv: Any) -> None:
        self._inv, self.domain, self.codomain = inv, inv.codomain, inv.domain
        self._call, self._inverse, self.bijective = inv._inv_call, inv, inv.bijective
        vars(self).update(forward_shape=inv.inverse_shape, inverse_shape=inv.forward_shape)

    inv, sign = property(lambda self: self._inv), property(lambda self: self._inv.sign)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Any:
        return -self._inv.log_abs_det_jacobian(y, x)


class ComposeTransform(Transform):
    """Applies its parts in order."""

    sign: Any = property(lambda self: math.prod(part.sign for part in self.parts))
    inv: Any = property(lambda self: ComposeTransform([part.inv for part in self.parts[::-1]]))
    inverse_shape: Any = property(lambda self: self.inv.forward_shape)

    def __init__(self, parts: list[Any], cache_size: int = 0) -> None:
        self.parts = [part.with_cache(cache_size) for part in parts] if cache_size else parts
        self.bijective, gained, needed = all(part.bijective for part in parts), 0, 0
        for part in parts:
            needed = max(needed, part.domain.event_dim - gained)
            gained += part.codomain.event_dim - part.domain.event_dim
        first, last = (parts[0].domain, parts[-1].codomain) if parts else [constraints.real] * 2
        self.domain = constraints.independent(first, needed - first.event_dim)
        self.codomain = constraints.independent(last, needed + gained - last.event_dim)

    def _call(self, x: Tensor) -> Any:
        return reduce(lambda y, part: part(y), self.parts, x)

    def log_abs_det_jacobian(self, x: Any, y: Tensor) -> Any:
        dims, total = self.domain.event_dim, 0 if self.parts else tandem.zeros_like(x)
        for i, part in enumerate(self.parts, 1):
            extra = dims - part.domain.event_dim
            before, x = x, part(x) if i < len(self.parts) else y
            total = total + _sum_rightmost(part.log_abs_det_jacobian(before, x), extra)
            dims = extra + part.codomain.event_dim
        return total

    def forward_shape(self, shape: Any) -> Any:
        return reduce(lambda so_far, part: part.forward_shape(so_far), self.parts, shape)


class _Builtin(Transform):
    _name, bijective, loc, scale = "", True, 0, 1
    sign: Any = property(lambda self: tandem.as_tensor(self.scale).sign())

    def __init_subclass__(cls: Any, codomain: Any = None) -> None:
        if codomain:
            cls._name, cls.domain, cls.codomain = cls.__name__, constraints.real, codomain

    def __eq__(self, other: Any) -> bool:
        same = (getattr(self, key) == getattr(other, key) for key in ("loc", "scale", "event_dim"))
        return type(other) is type(self) and all(tandem.as_tensor(x).all() for x in same)

    def _call(self, x: Tensor, method: str = "forward") -> Tensor:
        return _C._transform(self._name.removesuffix("Transform"), method, x, self.loc, self.scale)

    _inverse = partialmethod(_call, method="inverse")

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return _sum_rightmost(_Builtin._call(self, x, "log_abs_det_jacobian"), self.event_dim)


class ExpTransform(_Builtin, codomain=constraints.positive):
    """y = exp(x)."""


class SigmoidTransform(_Builtin, codomain=constraints.unit_interval):
    """y = sigmoid(x), kept clear of 0 and 1."""


class TanhTransform(_Builtin, codomain=constraints.interval(-1, 1)):
    """y = tanh(x). Give it a cache, as that rounds to 1 for any large x."""


class AffineTransform(_Builtin, codomain=constraints.real):
    """y = loc + scale * x."""

    def __init__(self, loc: Any, scale: Any, event_dim: int = 0, cache_size: int = 0) -> None:
        self.loc, self.scale, self._cache_size = loc, scale, cache_size
        self.domain = self.codomain = constraints.independent(constraints.real, event_dim)

    def forward_shape(self, shape: Any) -> Any:
        own = (getattr(x, "shape", ()) for x in (self.loc, self.scale))
        return tandem.broadcast_shapes(shape, *own)

    inverse_shape = forward_shape
