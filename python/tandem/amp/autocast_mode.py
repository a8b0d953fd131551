"""Mixed precision."""

import warnings

import tandem._C as _C
from tandem import _types
from tandem.autograd.grad_mode import Mode


class autocast(Mode):
    """Products round their operands to a half type, while weights and losses stay float32."""

    _swap = _C._swap_autocast

    def __init__(
        self,
        device_type: str,
        dtype: _types.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        self._value = (dtype or _usual_type(device_type)) if enabled else _types.float32
        if _types.device(device_type)._code() >= 0 and not _C._cuda_device_count():
            if enabled:
                warnings.warn("autocast('cuda') does nothing: there is no GPU", stacklevel=2)
            self._value = _C._autocast_dtype()


def _usual_type(device_type: str) -> _types.dtype:
    return _types.bfloat16 if device_type == "cpu" else _types.float16


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether autocast is on for ops on such a device."""
    exists = device_type == "cpu" or _C._cuda_device_count() > 0
    return exists and _C._autocast_dtype() is not _types.float32


def get_autocast_dtype(device_type: str) -> _types.dtype:
    """The half type in use, or else the one that `autocast` takes by default."""
    return _C._autocast_dtype() if is_autocast_enabled(device_type) else _usual_type(device_type)
