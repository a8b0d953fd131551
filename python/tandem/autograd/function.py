"""Ops with a gradient rule of your own."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import tandem._C as _C
from tandem._missing import missing_from, unsupported
from tandem._tensor import Tensor


class FunctionCtx:
    """Carries values from a function's forward to its backward."""

    needs_input_grad: tuple[bool, ...] = ()
    saved_tensors: Sequence[Tensor | None] = ()
    _constants: Sequence[Tensor] = ()
    _materializes = True
    saved_variables = property(lambda self: self.saved_tensors)

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keeps tensors as `saved_tensors`, which are checked for writes and freed after use."""
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """These outputs get no history."""
        self._constants = outputs

    def set_materialize_grads(self, value: bool) -> None:
        """Whether an output that received no gradient brings zeros, or None."""
        self._materializes = value

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Raises: a function must return new tensors."""
        unsupported("mark_dirty; return a changed clone() instead")


class Function:
    """Define the static methods `forward(ctx, ...)` and `backward(ctx, ...)`, and call `apply`."""

    forward: Callable[..., Any]
    backward: Callable[..., Any]
    setup_context: Callable[..., Any] | None = None

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Calls `forward`, and gives its results the history of one op."""
        if kwargs or cls.setup_context is not None:
            skipped = [None] * (cls.setup_context is None)  # The context.
            bound = inspect.signature(cls.forward).bind(*skipped, *args, **kwargs)
            if not skipped:
                bound.apply_defaults()
            args, kwargs = bound.args[len(skipped) :], bound.kwargs
            if any(isinstance(x, Tensor) and x.requires_grad for x in kwargs.values()):
                unsupported("a keyword-only tensor that requires grad, in Function.apply")
        ctx = FunctionCtx()
        ctx.needs_input_grad = tuple(isinstance(x, Tensor) and x.requires_grad for x in args)
        is_input = [isinstance(x, Tensor) for x in args]
        results: list[Any] = []
        # The backward lives on the tape, so it must hold no output. It keeps only their kinds.
        kinds: list[Any] = []
        is_single = False

        def forward() -> tuple[list[Tensor], Sequence[Tensor | None]]:
            nonlocal is_single
            if cls.setup_context is None:
                result = cls.forward(ctx, *args, **kwargs)
            else:
                result = cls.forward(*args, **kwargs)
                cls.setup_context(ctx, (*args, *kwargs.values()), result)
            is_single = not isinstance(result, tuple)
            results.extend([result] if is_single else result)
            kinds.extend(
                (x.shape, x.dtype, x.device) if isinstance(x, Tensor) else None for x in results
            )
            return [x for x in results if isinstance(x, Tensor)], vars(ctx).pop("saved_tensors", ())

        def backward(
            saved: Sequence[Tensor | None], received: Sequence[Tensor | None]
        ) -> list[Any]:
            arriving = iter(received)
            grads = [kind and next(arriving) for kind in kinds]
            for i, kind in enumerate(kinds):
                if kind and grads[i] is None and ctx._materializes:
                    grads[i] = _C.zeros(kind[0], dtype=kind[1], device=kind[2])
            ctx.saved_tensors = saved
            try:
                result = cls.backward(ctx, *grads)
            finally:
                ctx.saved_tensors = ()
            given = result if isinstance(result, tuple) else (result,)
            if len(given) < len(is_input) or any(g is not None for g in given[len(is_input) :]):
                raise RuntimeError(
                    f"{cls.__name__}: backward gave {len(given)} gradients for {len(is_input)} args"
                )
            return [g for g, wanted in zip(given, is_input, strict=False) if wanted]

        inputs = [x for x in args if isinstance(x, Tensor)]
        tracked = iter(_C._call_function(cls.__name__, inputs, forward, backward))
        constants = {id(x) for x in vars(ctx).pop("_constants", ())}
        for i, x in enumerate(results):
            if isinstance(x, Tensor):
                results[i] = next(tracked).detach() if id(x) in constants else next(tracked)
        return results[0] if is_single else tuple(results)


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a backward that autograd cannot follow, so that a second derivative raises."""

    class Once(Function):
        @staticmethod
        def forward(ctx: FunctionCtx, outer: FunctionCtx, *grads: Any) -> Any:
            return backward(outer, *grads)

        @staticmethod
        def backward(ctx: FunctionCtx, *grads: Any) -> Any:
            raise RuntimeError("a backward that is once_differentiable was differentiated")

    return lambda ctx, *grads: Once.apply(ctx, *grads)


__getattr__ = missing_from(__name__)
