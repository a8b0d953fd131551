"""Saves a model as ONNX."""

import inspect
import os
from typing import Any

from tandem import _C, Tensor, jit
from tandem._missing import unsupported

is_in_onnx_export = jit.is_tracing


def _map(function: Any, value: Any) -> Any:
    """Applies a function to each tensor in nested lists, tuples and dicts."""
    if isinstance(value, dict):
        return {key: _map(function, part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))([_map(function, part) for part in value])
    return function(value) if isinstance(value, Tensor) else value


def _tensors(value: Any) -> list[Tensor]:
    _map((found := list[Tensor]()).append, value)
    return found


def export(model: Any, args: Any = (), f: Any = None, *, kwargs: Any = None, **more: Any) -> None:
    """Writes to the path `f`. Takes input_names, output_names, dynamic_axes and dynamic_shapes."""
    inputs, outputs = (list(more.pop(f"{side}put_names", None) or ()) for side in ("in", "out"))
    axes, shapes = (more.pop(f"dynamic_{key}", None) or {} for key in ("axes", "shapes"))
    for name in more.keys() - {"verbose", "do_constant_folding", "dynamo", "optimize"}:
        if more[name] not in (None, {"opset_version": 18, "export_params": True}.get(name)):
            unsupported(f"onnx.export with {name}={more[name]!r}")
    given = args if isinstance(args, tuple) else (args,), dict(kwargs or {})
    if shapes:  # It goes by the names or the places of forward's parameters.
        named = dict(zip(inspect.signature(model.forward).parameters, given[0], strict=False))
        shapes = shapes if isinstance(shapes, dict) else dict(zip(named | given[1], shapes))  # noqa: B905
        keys = [key for key, x in (named | given[1]).items() for _ in _tensors(x)]
        inputs += keys[len(inputs) :]
        axes = {dict(zip(keys, inputs, strict=True)).get(k, k): x for k, x in shapes.items() if x}
    # A dimension without a name is one size with those in the same place of other inputs.
    free = [
        (port, dim, getattr(label, "__name__", label))
        for port, dims in axes.items()
        for dim, label in (
            dims if isinstance(dims, dict) else {d: f"axis_{d}" if d else "batch" for d in dims}
        ).items()
        if label is not None
    ]

    def call(tensors: list[Tensor]) -> list[Tensor]:
        rest = iter(tensors)
        positional, keywords = _map(lambda _: next(rest), given)
        return _tensors(model(*positional, **keywords))

    modes = [(module, module.training) for module in model.modules()]
    token = jit._tracing.set(True)
    try:
        model.eval()
        _C._export_onnx(call, _tensors(given), os.fspath(f), inputs, outputs, free)
    finally:
        jit._tracing.reset(token)
        for module, training in modes:
            module.train(training)
