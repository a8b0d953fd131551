"""Distributions that are made from others, which may be a user's."""

from typing import Any

import tandem
from tandem import _C, Tensor
from tandem.distributions import constraints
from tandem.distributions.distribution import Distribution
from tandem.distributions.transforms import ComposeTransform, Transform
from tandem.distributions.utils import _sum_rightmost


def _of_base(name: str) -> Any:
    return property(lambda self: getattr(self.base_dist, name))


def _events(d: Distribution, each: Any) -> Any:
    return constraints.independent(each, len(d.event_shape) - each.event_dim) if each else None


class Independent(Distribution):
    """Treats the last dimensions of a batch as one event."""

    _of_batch = ("base_dist",)
    has_rsample, mean, mode, variance = map(_of_base, ("has_rsample", "mean", "mode", "variance"))
    sample, rsample = map(_of_base, ("sample", "rsample"))
    support: Any = property(lambda self: _events(self, self.base_dist.support))

    def __init__(
        self, base_distribution: Any, reinterpreted_batch_ndims: int, validate_args: Any = None
    ) -> None:
        base = self.base_dist = base_distribution
        dims = self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        if (cut := len(base.batch_shape) - dims) < 0:
            raise ValueError(f"the batch has fewer than {dims} dimensions")
        super().__init__(base.batch_shape[:cut], base._extended_shape()[cut:], validate_args)

    def log_prob(self, value: Tensor) -> Tensor:
        return _sum_rightmost(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return _sum_rightmost(self.base_dist.entropy(), self.reinterpreted_batch_ndims)


class TransformedDistribution(Distribution):
    """That of a base's samples after a transform, or a list of them."""

    _of_batch, has_rsample = ("base_dist",), _of_base("has_rsample")
    support: Any = property(lambda self: _events(self, self._whole.codomain))

    def __init__(self, base_distribution: Any, transforms: Any, validate_args: Any = None) -> None:
        self.transforms = [transforms] if isinstance(transforms, Transform) else transforms
        whole = self._whole = ComposeTransform(self.transforms)
        base, dims = base_distribution, len(base_distribution.event_shape)
        shape = whole.forward_shape(base._extended_shape())
        if (needed := whole.inverse_shape(shape)) != base._extended_shape():
            base = base.expand(needed[: len(needed) - dims])
        more = max(whole.domain.event_dim - dims, 0)
        self.base_dist = Independent(base, more) if more else base
        cut = len(shape) - (dims + more + whole.codomain.event_dim - whole.domain.event_dim)
        super().__init__(shape[:cut], shape[cut:], validate_args)

    def sample(self, sample_shape: Any = ()) -> Any:
        with tandem.no_grad():
            return self._whole(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Any = ()) -> Any:
        return self._whole(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Any:
        if self._validate_args:
            self._validate_sample(value)
        x = self._whole.inv(value)
        extra = len(self.event_shape) - self._whole.codomain.event_dim
        stretch = _sum_rightmost(self._whole.log_abs_det_jacobian(x, value), extra)
        return self.base_dist.log_prob(x) - stretch

    def cdf(self, value: Tensor) -> Any:
        below = self.base_dist.cdf(self._whole.inv(value))
        return below * self._whole.sign + (1 - self._whole.sign) / 2

    def icdf(self, value: Tensor) -> Any:
        below = value * self._whole.sign + (1 - self._whole.sign) / 2
        return self._whole(self.base_dist.icdf(below))


class MixtureSameFamily(Distribution):
    """A choice among components of one kind, which are the last dimension of their batch."""

    _of_batch = ("component_distribution",)
    _parts: Any = property(lambda self: self.component_distribution)
    support: Any = property(lambda self: self._parts.support)
    mean = property(lambda self: self._mixed(_C._mixture_mean, self._parts.mean))
    variance = property(lambda d: d._mixed(_C._mixture_variance, d._parts.mean, d._parts.variance))

    def __init__(
        self, mixture_distribution: Any, component_distribution: Any, validate_args: Any = None
    ) -> None:
        choice = self.mixture_distribution = mixture_distribution
        parts = self.component_distribution = component_distribution
        batch = _C._mixture_batch(choice.param_shape, parts.batch_shape)
        super().__init__(batch, parts.event_shape, validate_args)

    def _mixed(self, formula: Any, *of_parts: Tensor) -> Any:
        return formula(self.mixture_distribution.probs, *of_parts, len(self.event_shape))

    def sample(self, sample_shape: Any = ()) -> Any:
        return self._mixed(_C._mixture_sample, self.component_distribution.sample(sample_shape))

    def log_prob(self, x: Tensor) -> Tensor:
        each = self.component_distribution.log_prob(x.unsqueeze(-1 - len(self.event_shape)))
        return _C._mixture_log_prob(self.mixture_distribution.logits, each)

    def cdf(self, x: Tensor) -> Any:
        return self._mixed(_C._mixture_mean, self.component_distribution.cdf(x.unsqueeze(-1)))
