"""Gradients."""

from collections.abc import Sequence
from typing import Any

import tandem._C as _C
from tandem._missing import missing_from, unsupported
from tandem._tensor import Tensor, as_tuple
from tandem._tensor import backward as backward
from tandem.autograd.function import Function as Function
from tandem.autograd.grad_mode import detect_anomaly as detect_anomaly
from tandem.autograd.grad_mode import enable_grad as enable_grad
from tandem.autograd.grad_mode import no_grad as no_grad
from tandem.autograd.grad_mode import set_detect_anomaly as set_detect_anomaly
from tandem.autograd.grad_mode import set_grad_enabled as set_grad_enabled


def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Tensor, ...]:
    """The gradient of `outputs` with respect to each input. No `grad` changes."""
    if is_grads_batched:
        unsupported("is_grads_batched")
    wanted = as_tuple(inputs)
    found = list(
        _C._grad(
            as_tuple(outputs), wanted, as_tuple(grad_outputs), bool(retain_graph), create_graph
        )
    )
    for i, x in enumerate(wanted):
        if found[i] is None and materialize_grads:
            found[i] = _C.zeros_like(x, requires_grad=create_graph)
        elif found[i] is None and not allow_unused:
            raise RuntimeError(
                f"grad: no output depends on input {i}; pass allow_unused=True to get None"
            )
    return tuple(found)


class _VariableType(type):
    def __instancecheck__(cls, x: object) -> bool:
        return isinstance(x, Tensor)


class Variable(metaclass=_VariableType):
    """The old spelling of `data.detach().requires_grad_(requires_grad)`."""

    def __new__(cls, data: Tensor, requires_grad: bool = False, volatile: bool = False) -> Any:
        return data.detach().requires_grad_(requires_grad)


__getattr__ = missing_from(__name__)
