"""Tandem has no TorchScript. What is marked for it runs as the Python that it is."""

from contextvars import ContextVar
from typing import Any

from tandem._missing import missing_from


def script(obj: Any) -> Any:
    """Returns the function or module as it is. `compile` makes one faster."""
    return obj


def is_scripting() -> bool:
    """Always False."""
    return False


ignore = unused = export = script
_tracing = ContextVar("tracing", default=False)
is_tracing = _tracing.get  # True in onnx.export, so that libraries do not branch on data.
__getattr__ = missing_from(__name__)
