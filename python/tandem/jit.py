"""Tandem has no TorchScript. What is marked for it runs as the Python that it is."""

from typing import Any

from tandem._missing import missing_from


def script(obj: Any) -> Any:
    """Returns the function or module as it is. `compile` makes one faster."""
    return obj


def is_scripting() -> bool:
    """Always False."""
    return False


ignore = unused = export = script
is_tracing = is_scripting
__getattr__ = missing_from(__name__)
