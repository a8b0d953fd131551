"""The release of PyTorch that Tandem follows, by which programs choose among its APIs."""

import operator
import re
from collections.abc import Callable
from typing import Any

import tandem._C as _C


def _numbers(version: object) -> list[int]:
    """Of "2.1.0+cpu", (2, 1) or a `packaging` version."""
    return [*map(int, re.findall(r"\d+", str(version).partition("+")[0])), 0, 0, 0][:3]


def _comparing(holds: Callable[[Any, Any], bool]) -> Any:
    return lambda self, other: holds(_numbers(self), _numbers(other))


class TorchVersion(str):
    """Text that compares as a version does, so that "2.14" comes after "2.9"."""

    __lt__, __le__ = _comparing(operator.lt), _comparing(operator.le)
    __gt__, __ge__ = _comparing(operator.gt), _comparing(operator.ge)


__version__ = TorchVersion(f"2.14.1+tandem.{_C._version()}")
cuda = hip = None  # CUDA is loaded when it is used, and is no part of the build.
