"""Settings of the libraries below Tandem, as `backends.cudnn.benchmark = True`."""

import sys
from types import ModuleType
from typing import Any

import tandem._C as _C
from tandem._missing import missing_from, unsupported


class _Backend(ModuleType):
    """A module whose settings are the library's. Assigning to any other name raises."""

    def __init__(self, name: str, settings: dict[str, str], **constants: Any) -> None:
        super().__init__(f"{__name__}.{name}")
        vars(self).update(constants, _settings=settings)
        sys.modules[self.__name__] = self

    def __getattr__(self, name: str) -> Any:
        known = self._settings.get(name)
        return _C._cuda_setting(known) if known else missing_from(self.__name__)(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._settings:
            _C._cuda_setting(self._settings[name], value)
        elif name in vars(self):
            vars(self)[name] = value
        else:
            unsupported(f"{self.__name__}.{name}")


def _has_gpu() -> bool:
    return _C._cuda_device_count() > 0


_CUDNN = {
    "benchmark": "conv_benchmark",
    "deterministic": "deterministic",
    "allow_tf32": "conv_allow_tf32",
}
cudnn = _Backend("cudnn", _CUDNN, enabled=True, is_available=_has_gpu)
cuda = _Backend(
    "cuda",
    {},
    is_built=lambda: True,
    matmul=_Backend("cuda.matmul", {"allow_tf32": "matmul_allow_tf32"}),
)
mps = _Backend("mps", {}, is_available=lambda: False, is_built=lambda: False)


def set_float32_matmul_precision(precision: str) -> None:
    """Below "highest", a GPU's products round float32 operands to TF32."""
    if precision not in ("highest", "high", "medium"):
        raise ValueError(f"the precision must be 'highest', 'high' or 'medium', not {precision!r}")
    cuda.matmul.allow_tf32 = precision != "highest"


def set_num_interop_threads(count: int) -> None:
    """Does nothing: Tandem has one pool of threads, which `set_num_threads` sizes."""


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Makes a GPU's results repeat bit for bit, as the CPU's always do."""
    cudnn.deterministic = mode


__getattr__ = missing_from(__name__)
