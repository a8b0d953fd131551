"""Saves a model as ONNX."""

import os
from typing import Any

from tandem import _C, Tensor
from tandem._missing import unsupported


def _map(function: Any, value: Any) -> Any:
    """Applies a function to each tensor in nested lists and tuples."""
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))([_map(function, part) for part in value])
    return function(value) if isinstance(value, Tensor) else value


def _tensors(value: Any) -> list[Tensor]:
    _map(
        (found := list[Tensor]()).append, list(value.values()) if isinstance(value, dict) else value
    )
    return found


def export(model: Any, args: Any, f: Any, **options: Any) -> None:
    """Writes to the path `f`. Takes input_names, output_names, and dynamic_axes for the batch."""
    inputs, outputs = (options.pop(f"{side}put_names", None) or [] for side in ("in", "out"))
    axes = options.pop("dynamic_axes", None) or {}
    for name in options.keys() - {"verbose", "do_constant_folding", "dynamo", "optimize"}:
        if options[name] not in (None, {"opset_version": 18, "export_params": True}.get(name)):
            unsupported(f"onnx.export with {name}={options[name]!r}")
    free = [axes.get(name, ()) for name in inputs]
    labels = {label for each in free if isinstance(each, dict) for label in each.values()}
    if max(map(len, [labels, *free])) > 1 or axes.keys() - {*inputs, *outputs}:
        unsupported(f"onnx.export with dynamic_axes={axes}, not one size of named inputs,")
    args, dims = args if isinstance(args, tuple) else (args,), [min(f, default=None) for f in free]

    def call(tensors: list[Tensor]) -> list[Tensor]:
        rest = iter(tensors)
        return _tensors(model(*_map(lambda _: next(rest), args)))

    modes = [(module, module.training) for module in model.modules()]
    try:
        model.eval()
        _C._export_onnx(call, _tensors(args), os.fspath(f), inputs, outputs, dims)
    finally:
        for module, training in modes:
            module.train(training)
