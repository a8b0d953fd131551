"""GPUs. One random generator serves every device, so these seeds are the CPU's too."""

from typing import Any

import tandem._C as _C
from tandem import _types, random
from tandem._missing import missing_from
from tandem._tensor import TENSOR_TYPES
from tandem.cuda import amp as amp
from tandem.distributed.distributed_c10d import _use_cpu_as_gpu

OutOfMemoryError = _C.OutOfMemoryError
device_count = _C._cuda_device_count
globals().update({kind.__name__: kind for kind in TENSOR_TYPES.values() if kind.place == "cuda"})


def _gpu(device: Any) -> Any:
    return "cuda" if device is None else device


def is_available() -> bool:
    """Whether there is a GPU, and NVIDIA's libraries load."""
    return device_count() > 0


is_initialized = is_bf16_supported = is_available


def current_device() -> int:
    """The GPU that "cuda" means."""
    return _types._current_gpu


def set_device(device: Any) -> None:
    """Chooses the GPU that "cuda" means."""
    if _use_cpu_as_gpu():
        return
    get_device_name(device)  # It raises unless that GPU works.
    _types._current_gpu = _types.device(device)._code()


def get_device_name(device: Any = None) -> str:
    """The name of the card."""
    return _C._cuda_device_name(_gpu(device))


def get_device_capability(device: Any = None) -> tuple[int, int]:
    """The card's major and minor version."""
    return _C._cuda_capability(_gpu(device))


def mem_get_info(device: Any = None) -> tuple[int, int]:
    """The card's free and total bytes."""
    return _C._cuda_mem_get_info(_gpu(device))


def memory_reserved(device: Any = None) -> int:
    """The bytes that Tandem holds, in use or cached."""
    return _C._cuda_memory_reserved(_gpu(device)) if is_available() else 0


def synchronize(device: Any = None) -> None:
    """Waits for all the work that has been queued."""
    _C._cuda_synchronize(_gpu(device))


def empty_cache() -> None:
    """Gives the memory that no tensor uses back to the driver."""
    if is_available():
        _C._cuda_empty_cache("cuda")


def memory_allocated(device: Any = None) -> int:
    """The bytes that tensors hold."""
    return _C._memory_stats(_gpu(device))[0] if is_available() else 0


def max_memory_allocated(device: Any = None) -> int:
    """The most bytes that tensors have held since `reset_peak_memory_stats`."""
    return _C._memory_stats(_gpu(device))[1] if is_available() else 0


def reset_peak_memory_stats(device: Any = None) -> None:
    """Starts the peak afresh."""
    _C._reset_peak_memory(_gpu(device))


def manual_seed(seed: int) -> None:
    """Seeds the generator, if there is a GPU."""
    if is_available():
        random.manual_seed(seed)


manual_seed_all = manual_seed
__getattr__ = missing_from(__name__)
