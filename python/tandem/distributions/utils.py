"""Helpers for those who write distributions."""

from functools import cached_property

from tandem import _C, Tensor
from tandem._missing import missing_from

__getattr__ = missing_from(__name__)
lazy_property = cached_property


def broadcast_all(*values: Tensor | float) -> tuple[Tensor, ...]:
    """Tensors of one shape. A number takes the type and the device of the first tensor."""
    return tuple(_C._broadcast_all(values))


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """The probabilities of a 1, or else of the classes along the last dimension."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """The way back, which keeps clear of the infinities."""
    kind = "Bernoulli.probs" if is_binary else "Categorical.probs"
    return _C._ask_distribution((kind, [probs], False), "logits")


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    return value.sum(tuple(range(-dim, 0))) if dim else value
