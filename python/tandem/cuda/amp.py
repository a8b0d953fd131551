"""`tandem.amp`, with the device filled in."""

from functools import partial
from typing import Any

from tandem import amp
from tandem._missing import missing_from
from tandem.amp.grad_scaler import GradScaler as _GradScaler


def autocast(enabled: bool = True, dtype: Any = None, cache_enabled: bool = True) -> amp.autocast:
    """`tandem.autocast("cuda", ...)`."""
    return amp.autocast("cuda", dtype, enabled)


GradScaler = partial(_GradScaler, "cuda")
__getattr__ = missing_from(__name__)
