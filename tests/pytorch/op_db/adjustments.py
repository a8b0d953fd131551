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


def vectorized(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, *args, **kwargs: op(torch.stack([x] * 64, -1), *args, **kwargs)[..., 0]


def stable_kthvalue(x, k, dim=-1, keepdim=False):
    shape = torch.kthvalue(x, k, dim, keepdim).values.shape
    return [
        part.narrow(dim, k - 1, 1).view(shape) if x.dim() else part for part in stable_sort(x, dim)
    ]


def celu(x, alpha=1.0):
    """PyTorch's own gradient rounds alpha to float32, even for float64."""
    elu = unvectorized(F.elu)
    return (
        elu(x / alpha) * alpha if x.dtype == torch.float64 else unvectorized(F.celu)(x, alpha=alpha)
    )


class Digamma(torch.autograd.Function):
    """PyTorch's own gradient has only nine digits in float64. Its zeta function has more."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.digamma()

    @staticmethod
    def backward(ctx, gradient):
        (x,) = ctx.saved_tensors
        reflected = (torch.pi / (torch.pi * (x - x.round())).sin()) ** 2 - torch.special.zeta(
            2, 1 - x
        )
        exact = torch.special.zeta(2, x).where(x > 0, reflected)
        return gradient * exact.where(exact.isfinite(), x.polygamma(1))


def digamma(x):
    return Digamma.apply(x) if x.dtype == torch.float64 else x.digamma()


def hardsigmoid(x):
    """PyTorch's own has a slope of 1/6 in float32, even for float64."""
    return (x + 3).clamp(0, 6) / 6 if x.dtype == torch.float64 else F.hardsigmoid(x)


# What runs in PyTorch in place of the entry's own op.
REFERENCES = {
    # PyTorch leaves open the order of ties, and that of a topk which need not be sorted.
    "sort": stable_sort,
    "argsort": lambda *args, **kwargs: stable_sort(*args, **kwargs).indices,
    "topk": stable_topk,
    "kthvalue": stable_kthvalue,
    # At a NaN, its vector loops give another gradient than its loops over strided tensors do.
    "nn.functional.elu": unvectorized(F.elu),
    "nn.functional.celu": celu,
    "nn.functional.selu": unvectorized(F.selu),
    "nn.functional.hardtanh": vectorized(F.hardtanh),
    "nn.functional.relu6": unvectorized(F.relu6),
    "nn.functional.hardsigmoid": hardsigmoid,
    "digamma": digamma,
    "digamma_": lambda x: x.copy_(digamma(x.clone())) if x.is_floating_point() else x.digamma_(),
}

# PyTorch's errors for calls that docs/contract.md lists as accepted here.
ALLOWED = ("a single memory location", "derivative for 'inplace version of")


def adjusted(name: str, args: list[Any], kwargs: dict[str, Any]) -> tuple[list, dict]:
    """The arguments that both libraries get for a sample of this entry."""
    if name == "int" and args[0].is_floating_point():  # Beyond its range, the cast is undefined.
        args[0] = args[0].where(args[0].double().abs() < 2**31, 0)
    if name == "digamma" and args[0].requires_grad:
        # At a pole the slope is infinite, where PyTorch's is whatever sin(pi x) rounds to.
        x = args[0].detach()
        args[0] = x.where((x >= 0) | (x != x.floor()), -0.5).requires_grad_()
    return args, kwargs
