"""The tensors that a module registers when they are assigned to it."""

from typing import Any

import tandem
from tandem import Tensor


class Parameter(Tensor):
    """A tensor that a module learns. It shares the memory of `data`."""

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Any:
        return Tensor._make_subclass(cls, tandem.empty(0) if data is None else data, requires_grad)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return memo.setdefault(id(self), type(self)(self.data.clone(), self.requires_grad))

    def __repr__(self) -> str:
        return "Parameter containing:\n" + super().__repr__()


def Buffer(data: Tensor | None = None, *, persistent: bool = True) -> Tensor:
    """Marks a tensor as state that is not learned. state_dict() has it if it is persistent."""
    buffer = tandem.empty(0) if data is None else data.detach().requires_grad_(data.requires_grad)
    vars(buffer).update(_is_buffer=True, persistent=persistent)
    return buffer
