"""Tandem: PyTorch's API, over a C++ library whose compiler never changes what a program means."""

# mypy: implicit-reexport
import importlib.util
from math import e, inf, nan, pi
from typing import TYPE_CHECKING, Any

from tandem._C import *
from tandem._C import DataError, OutOfMemoryError
from tandem._functional import *
from tandem._missing import missing_from
from tandem._printing import set_printoptions
from tandem._tensor import TENSOR_TYPES, Tensor
from tandem._types import *
from tandem.amp.autocast_mode import autocast, get_autocast_dtype, is_autocast_enabled
from tandem.autograd.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled
from tandem.backends import (
    set_float32_matmul_precision,
    set_num_interop_threads,
    use_deterministic_algorithms,
)
from tandem.random import (
    Generator,
    default_generator,
    get_rng_state,
    initial_seed,
    manual_seed,
    seed,
    set_rng_state,
)
from tandem.version import __version__

if TYPE_CHECKING:
    # isort: off
    from tandem import accelerator, amp, autograd, backends, compiler, cuda, distributions, jit
    from tandem import (
        distributed,
        linalg,
        nn,
        onnx,
        optim,
        random,
        special,
        testing,
        utils,
        version,
    )
    from tandem.compiler import compile
    from tandem.serialization import load, save

newaxis = None
globals().update({kind.__name__: kind for kind in TENSOR_TYPES.values() if kind.place == "cpu"})
_HOMES = {"compile": "compiler", "load": "serialization", "save": "serialization"}
_ALSO_IN_NN = """conv1d conv2d conv3d conv_transpose1d conv_transpose2d cosine_similarity bilinear
    pairwise_distance layer_norm group_norm rms_norm pixel_shuffle pixel_unshuffle prelu selu"""
_HOMES |= dict.fromkeys(_ALSO_IN_NN.split(), "nn.functional")


def __getattr__(name: str) -> Any:
    """Imports a part on first use, which keeps `import tandem` quick."""
    home = f"tandem.{_HOMES.get(name, name)}"
    if name.startswith("__") or not name.isidentifier() or not importlib.util.find_spec(home):
        missing_from(__name__)(name)
    module = importlib.import_module(home)
    return globals().setdefault(name, getattr(module, name) if name in _HOMES else module)


# Last, as they hide Python's own names.
bool, short, int, long = bool_, int16, int32, int64
half, float, double = float16, float32, float64
