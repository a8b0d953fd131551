"""Tandem: PyTorch's API, over a C++ library whose compiler never changes what a program means."""

# mypy: implicit-reexport
import importlib.util
from math import e, inf, nan, pi
from typing import TYPE_CHECKING, Any

from tandem._C import *
from tandem._C import DataError, OutOfMemoryError, _version
from tandem._functional import *
from tandem._missing import missing_from
from tandem._printing import set_printoptions
from tandem._tensor import TENSOR_TYPES, Tensor
from tandem._types import *
from tandem.amp.autocast_mode import autocast, get_autocast_dtype, is_autocast_enabled
from tandem.autograd.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled
from tandem.backends import set_float32_matmul_precision, use_deterministic_algorithms
from tandem.random import (
    Generator,
    default_generator,
    get_rng_state,
    initial_seed,
    manual_seed,
    seed,
    set_rng_state,
)

if TYPE_CHECKING:
    from tandem import (
        accelerator,
        amp,
        autograd,
        backends,
        compiler,
        cuda,
        distributions,
        linalg,
        nn,
        onnx,
        optim,
        random,
        special,
        testing,
        utils,
    )
    from tandem.compiler import compile
    from tandem.serialization import load, save

# Programs choose among PyTorch's APIs by `__version__`, so it names the one that Tandem follows.
__version__ = f"2.14.1+tandem.{_version()}"
newaxis = None
globals().update({kind.__name__: kind for kind in TENSOR_TYPES.values() if kind.place == "cpu"})
_HOMES = {"compile": "compiler", "load": "serialization", "save": "serialization"}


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
