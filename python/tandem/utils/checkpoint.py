"""Activation checkpointing, which trades time for memory."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import tandem._C as _C
from tandem._missing import missing_from, unsupported
from tandem._tensor import Tensor


def _tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, Mapping | list | tuple):
        items = value.values() if isinstance(value, Mapping) else value
        return [tensor for item in items for tensor in _tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    context_fn: Any = None,
    determinism_check: str = "default",
    debug: bool = False,
    **kwargs: Any,
) -> Any:
    """Calls `function`, and drops what its ops saved. The backward pass computes that again.

    Only the ops run again, and not `function`, so no value changes.
    """
    if context_fn is not None:
        unsupported("checkpoint's context_fn")
    results = []

    def run() -> list[Tensor]:
        results.append(function(*args, **kwargs))
        return _tensors_in(results)

    _C._recompute(run)
    return results[0]


def checkpoint_sequential(
    functions: Iterable[Any], segments: int, input: Any, **options: Any
) -> Any:
    """Runs a chain of functions in `segments` parts, each but the last as a checkpoint."""
    chain = list(functions)
    size = len(chain) // segments

    def run(x: Any, part: list[Any]) -> Any:
        for function in part:
            x = function(x)
        return x

    for first in range(0, size * (segments - 1), size):
        input = checkpoint(run, input, chain[first : first + size], **options)
    return run(input, chain[size * (segments - 1) :])


__getattr__ = missing_from(__name__)
