"""The few functions whose arguments the table of ops cannot spell."""

import functools
from collections.abc import Sequence
from typing import Any, TypeGuard

import tandem._C as _C
from tandem._tensor import Tensor
from tandem._types import Size, dtype

__all__ = ["broadcast_shapes", "einsum", "from_dlpack", "is_tensor", "meshgrid", "result_type"]
__all__ += ["set_default_tensor_type", "to_dlpack"]


def _listed(tensors: tuple[Any, ...]) -> Sequence[Tensor]:
    return tensors[0] if len(tensors) == 1 and isinstance(tensors[0], list | tuple) else tensors


def einsum(equation: str, *operands: Tensor | Sequence[Tensor]) -> Tensor:
    """Sums products as `equation` says, such as "bij,bkj->bik"."""
    return _C._einsum(equation, _listed(operands))


def meshgrid(*tensors: Tensor | Sequence[Tensor], indexing: str | None = None) -> Sequence[Tensor]:
    """Each vector as a view over the grid that they all span."""
    return _C._meshgrid(_listed(tensors), indexing or "ij")


def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    """The shape that all of these broadcast to."""
    each = [(shape,) if isinstance(shape, int) else shape for shape in shapes]
    return functools.reduce(_C._broadcast_shapes, each, Size())


def is_tensor(value: object) -> TypeGuard[Tensor]:
    """Whether `value` is a tensor."""
    return isinstance(value, Tensor)


def result_type(tensor: Tensor | float, other: Tensor | float) -> dtype:
    """The type of their product."""
    a, b = (x.new_zeros([1] * x.dim()) if is_tensor(x) else x for x in (tensor, other))
    return _C.as_tensor(a * b).dtype


def set_default_tensor_type(kind: Any) -> None:
    """Makes new tensors like those of `kind`, such as `DoubleTensor` or `cuda.FloatTensor`."""
    like = _C.empty(0).type(kind)
    _C.set_default_dtype(like.dtype)
    _C.set_default_device(like.device)


def from_dlpack(source: Any) -> Tensor:
    """A tensor over the memory of another library's array, or of a DLPack capsule."""
    return _C._from_dlpack(source.__dlpack__() if hasattr(source, "__dlpack__") else source)


def to_dlpack(tensor: Tensor) -> Any:
    """A DLPack capsule over the tensor's memory."""
    return _C._to_dlpack(tensor)
