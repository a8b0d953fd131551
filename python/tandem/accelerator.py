"""The GPU, for programs that do not name its kind."""

from tandem import _types
from tandem._missing import missing_from
from tandem.cuda import device_count as device_count
from tandem.cuda import is_available as is_available
from tandem.cuda import synchronize as synchronize


def current_accelerator(check_available: bool = False) -> _types.device | None:
    """The device "cuda", or None if there is no GPU."""
    return _types.device("cuda") if is_available() else None


__getattr__ = missing_from(__name__)
