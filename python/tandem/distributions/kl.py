"""Kullback-Leibler divergences in closed form."""

from collections.abc import Callable
from itertools import product
from typing import Any

from tandem import _C, Tensor
from tandem.distributions._compound import Independent, TransformedDistribution
from tandem.distributions._families import _Builtin
from tandem.distributions.utils import _sum_rightmost

_KL_REGISTRY: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {}
_KL_REGISTRY[_Builtin, _Builtin] = lambda p, q: _C._kl_divergence(p._described(), q._described())


def register_kl(type_p: type, type_q: type) -> Callable[[Any], Any]:
    """A decorator that makes a function the divergence for these classes and their subclasses."""
    return lambda function: _KL_REGISTRY.update({(type_p, type_q): function}) or function


def kl_divergence(p: Any, q: Any) -> Tensor:
    """KL(p ‖ q), for each pair in their batches."""
    for pair in product(type(p).__mro__, type(q).__mro__):
        if pair in _KL_REGISTRY:
            return _KL_REGISTRY[pair](p, q)
    raise NotImplementedError(f"no divergence for {type(p).__name__} and {type(q).__name__}")


@register_kl(Independent, Independent)
@register_kl(TransformedDistribution, TransformedDistribution)
def _of_bases(p: Any, q: Any) -> Tensor:
    if p.event_shape != q.event_shape or vars(p).get("transforms") != vars(q).get("transforms"):
        raise NotImplementedError("no divergence where the events or the transforms differ")
    dims = len(p.base_dist.batch_shape) - len(p.batch_shape)
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), dims)
