"""What a module's hooks need: their handles, and the taps that see its gradients."""

import itertools
from collections.abc import Callable
from typing import Any

from tandem import Tensor
from tandem.autograd import Function

Hook = Callable[..., Any]
_ids = itertools.count()


class HookHandle:
    """Adds `hook` to `hooks`, and its key to the tables of `marks`, until remove()."""

    def __init__(self, hook: Hook, prepend: bool, hooks: Any, *marks: Any):
        self.id = max(next(_ids), max(hooks, default=-1) + 1)  # An unpickled hook keeps its key.
        self._tables = hooks, *marks
        for table in self._tables:
            table[self.id] = hook if table is hooks else True
        hooks.move_to_end(self.id, last=not prepend)

    def remove(self, *error: object) -> None:
        for table in self._tables:
            table.pop(self.id, None)

    __enter__, __exit__ = lambda self: self, remove


class _Tap(Function):
    @staticmethod
    def forward(ctx: Any, edit: Hook, *xs: Tensor) -> Any:
        ctx.edit, copies = edit, tuple(x.clone() for x in xs)
        ctx.mark_non_differentiable(*(copies[i] for i, x in enumerate(xs) if not x.requires_grad))
        return copies

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        return None, *ctx.edit(grads)


def tap(values: tuple[Any, ...], edit: Hook) -> tuple[Any, ...]:
    """Copies `values`, so that their gradients pass through `edit`, if any requires grad."""
    places = [i for i, x in enumerate(values) if isinstance(x, Tensor)]
    if not any(values[i].requires_grad for i in places):
        return values

    def placed(items: Any, others: Any) -> tuple[Any, ...]:
        return tuple(items[places.index(i)] if i in places else x for i, x in enumerate(others))

    def edit_all(grads: Any) -> list[Any]:
        edited = edit(placed(grads, [None] * len(values)))
        return [edited[i] for i in places]

    return placed(_Tap.apply(edit_all, *(values[i] for i in places)), values)


def tap_call(module: Any, args: tuple[Any, ...]) -> tuple[tuple[Any, ...], Hook]:
    """Returns arguments, and a function for the result, that run the module's backward hooks."""
    before, after = [*module._backward_pre_hooks.values()], [*module._backward_hooks.values()]
    grad_output: list[Any] = []

    def run(hooks: list[Hook], grads: Any, *more: Any) -> Any:
        for hook in hooks:
            if (new := hook(module, grads, *more)) is not None and len(new) != len(grads):
                raise RuntimeError(f"a backward hook gave {len(new)} gradients for {len(grads)}")
            grads = grads if new is None else new
        return grads

    def at_outputs(grads: Any) -> Any:
        grad_output[:] = [grads := run(before, grads)]
        if no_grads:
            run(after, no_grads, grad_output.pop())
        return grads

    def tap_result(result: Any) -> Any:
        if not isinstance(result, tuple):
            return tap((result,), at_outputs)[0]
        return getattr(result, "_make", tuple)(tap(result, at_outputs))

    tapped = tap(args, lambda g: run(after, g, grad_output.pop()) if grad_output else g)
    no_grads = (None,) * len(args) if tapped is args else ()  # Then no gradient comes that far.
    return tapped, tap_result
