"""Every way in which check.py departs from op_db's entries and samples as they stand."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def stable_sort(x, dim=-1, descending=False, stable=False):
    return x.sort(dim=dim, descending=descending, stable=True)


def stable_topk(x, k, dim=-1, largest=True, sorted=True):
    torch.topk(x, k, dim, largest, sorted)  # For its errors.
    return [
        part.narrow(dim, 0, k) if x.dim() > 0 else part for part in stable_sort(x, dim, largest)
    ]


def unvectorized(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, **kwargs: op(torch.stack([x, x], -1)[..., 0], **kwargs)


def hardsigmoid(x):
    """PyTorch's own has a slope of 1/6 in float32, even for float64."""
    return (x + 3).clamp(0, 6) / 6 if x.dtype == torch.float64 else F.hardsigmoid(x)


# What runs in PyTorch in place of the entry's own op.
REFERENCES = {
    # PyTorch leaves open the order of ties, and that of a topk which need not be sorted.
    "sort": stable_sort,
    "argsort": lambda *args, **kwargs: stable_sort(*args, **kwargs).indices,
    "topk": stable_topk,
    # At a NaN, its vector loops give another gradient than its loops over strided tensors do.
    "nn.functional.elu": unvectorized(F.elu),
    "nn.functional.relu6": unvectorized(F.relu6),
    "nn.functional.hardsigmoid": hardsigmoid,
    # Tandem has hann_window, which has no entry of its own.
    "signal.windows.hann": lambda n, sym=True, **kwargs: torch.hann_window(n, not sym, **kwargs),
}

# From this place on, these take numbers in Tandem where the samples have tensors.
NUMBERS_FROM = {"clamp": 1, "clamp_min": 1, "clamp_max": 1, "masked_fill": 2}


def adjusted(name: str, args: list[Any], kwargs: dict[str, Any]) -> tuple[list, dict]:
    """The arguments that both libraries get for a sample of this entry."""
    for i in range(NUMBERS_FROM.get(name, len(args)), len(args)):
        if isinstance(args[i], Tensor) and args[i].numel() > 0:
            args[i] = args[i].flatten()[0].item()
    if name == "nn.functional.softplus":  # Every sample sets options that Tandem lacks.
        kwargs = {}
    if name == "int" and args[0].is_floating_point():  # Beyond its range, the cast is undefined.
        args[0] = args[0].where(args[0].double().abs() < 2**31, 0)
    if name == "__getitem__" and isinstance(args[1], list):  # The pipe has no tuples.
        args[1] = (args[1],)
    return args, kwargs
