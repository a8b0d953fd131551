"""Assertions for tests."""

from typing import Any

import tandem
from tandem._missing import missing_from

_TOLERANCES = {tandem.float16: (1e-3, 1e-5), tandem.bfloat16: (1.6e-2, 1e-5)}
_TOLERANCES |= {tandem.float32: (1.3e-6, 1e-5), tandem.float64: (1e-7, 1e-7)}
__getattr__ = missing_from(__name__)


def assert_close(actual: Any, expected: Any, *, rtol: Any = None, atol: Any = None) -> None:
    """Fails unless two tensors have one shape, dtype and device, and nearly the same values."""
    if (rtol is None) != (atol is None):
        raise ValueError("assert_close: give both rtol and atol, or neither")
    limits = _TOLERANCES.get(expected.dtype, (0, 0)) if rtol is None else (rtol, atol)
    kinds = [(x.shape, x.dtype, x.device) for x in (actual, expected)]
    if kinds[0] != kinds[1] or not actual.allclose(expected, *limits):
        raise AssertionError(f"got {kinds[0]}\n{actual}\nbut expected {kinds[1]}\n{expected}")
