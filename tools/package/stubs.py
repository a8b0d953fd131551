"""Writes the extension's table of ops as type stubs."""

from collections import Counter

# A row's place, as in python/bindings/table.h; its name and parameters; and the types of its
# result and of those parameters.
Row = tuple[int, str, tuple[str, ...], tuple[str, ...]]
FUNCTION, METHOD, PROPERTY, FUNCTIONAL = 1, 2, 4, 8

# Overloads overlap, as an int is a float to a type checker.
PROLOGUE = """# mypy: disable-error-code="overload-overlap, overload-cannot-match, override, misc"
import builtins
from collections.abc import Callable, Sequence
from typing import Any, overload
from tandem import _types
from tandem._tensor import Tensor
from tandem.random import Generator
"""
CLASSES = """from tandem._C import _nn as _nn
class DataError(IndexError, RuntimeError, ValueError): ...
class OutOfMemoryError(RuntimeError): ...
class ModuleBase:
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __getattr__(self, name: str) -> Any: ...
class TensorBase:
"""
# What a result is, where a parameter may be any of several things.
RESULTS = {
    "_types.device | str | builtins.int": "_types.device",
    "Sequence[builtins.int]": "_types.Size",
}


def definition(place: int, name: str, parameters: tuple[str, ...], hints: tuple[str, ...]) -> str:
    typed = []
    for parameter, hint in zip((p for p in parameters if p != "*"), hints[1:], strict=True):
        key, equals, _ = parameter.partition("=")
        typed.append(
            f"{key}: {'builtins.int | ' * (key.count('*') == 1)}{hint}{' = ...' * len(equals)}"
        )
    if "*" in parameters:
        typed.insert(parameters.index("*"), "*")
    if place == FUNCTION and hints[0] == "Tensor" and "**options" not in parameters:
        typed += ["*"] * all(p[0] != "*" for p in parameters) + ["out: Tensor | None = ..."]
    typed = ["self", *typed[1:]] if place in (METHOD, PROPERTY) else typed
    return f"def {name}({', '.join(typed)}) -> {RESULTS.get(hints[0], hints[0])}: ...\n"


def stubs_of(rows: list[Row]) -> dict[str, str]:
    """The text of each file."""
    counts, seen = Counter(row[:2] for row in rows), set()
    parts = {"class": CLASSES, "module": "", "nn": ""}
    for row in rows:
        place, name = key = row[:2]
        lines = ["@overload\n"] * (counts[key] > 1)
        if place == PROPERTY:
            lines = [f"@{name}.setter\n" if key in seen else "@property\n"]
        seen.add(key)
        part = "class" if place in (METHOD, PROPERTY) else "nn" if place == FUNCTIONAL else "module"
        parts[part] += "".join(
            "    " * (part == "class") + line for line in (*lines, definition(*row))
        )
    return {
        "_C/__init__.pyi": PROLOGUE + parts["class"] + parts["module"],
        "_C/_nn.pyi": PROLOGUE + parts["nn"],
    }
