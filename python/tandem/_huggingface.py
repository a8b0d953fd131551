"""What only Hugging Face's libraries need: transformers, peft, accelerate and safetensors.

`python -m tandem` imports this just before the first of them, which it leaves as they are. They
import much of PyTorch that a model on one device never calls. Each such name is a *placeholder*,
which may be subclassed, compared and used in annotations, and which raises when it is called.
"""

import contextlib
import ctypes
import functools
import importlib.metadata
import importlib.util
import mmap
import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn, Self

import tandem
from tandem import _C, Tensor
from tandem._launch import HUGGING_FACE
from tandem._missing import missing_from, unsupported
from tandem.compiler import OptimizedModule, disable
from tandem.distributions.constraints import _Test
from tandem.nn.init import _calculate_fan_in_and_fan_out
from tandem.nn.modules._hooks import HookHandle

_PLACEHOLDERS = """
    svd_lowrank
    cuda.CUDAGraph,Stream,StreamContext,graph nn.ConvTranspose3d profiler.ProfilerActivity,profile
    _dynamo._trace_wrapped_higher_order_op.TransformGetItemToIndex
    autograd.graph.save_on_cpu
    distributions.relaxed_bernoulli.RelaxedBernoulli distributions.wishart.Wishart
    distributed.all_to_all_single,get_process_group_ranks distributed.algorithms.join.Join
    distributed._composable.fsdp.fully_shard distributed.device_mesh.DeviceMesh
    distributed._functional_collectives.all_to_all_single_autograd,wait_tensor
    distributed.fsdp.CPUOffloadPolicy,FSDPModule,FullyShardedDataParallel,MixedPrecisionPolicy
    distributed.fsdp.fully_sharded_data_parallel.FullyShardedDataParallel
    distributed.algorithms.ddp_comm_hooks.powerSGD_hook.batched_powerSGD_hook,powerSGD_hook
    distributed.algorithms.ddp_comm_hooks.default_hooks.bf16_compress_wrapper,fp16_compress_wrapper
    distributed.tensor.DTensor,distribute_tensor
    distributed.tensor._utils.compute_local_shape_and_global_offset
    fft.fft,ifft
    nn.attention.flex_attention.AuxRequest,BlockMask,_DEFAULT_SPARSE_BLOCK_SIZE,create_block_mask
    nn.attention.flex_attention.flex_attention
    nn.init.dirac_,sparse_
    utils._pytree.tree_map,_dict_flatten_with_keys
"""


class _Placeholder(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        unsupported(next(c.__name__ for c in cls.__mro__ if c.__module__ == __name__))


def _module(path: str) -> ModuleType:
    """The module `tandem.PATH`, which is made if there is none."""
    module: ModuleType = tandem
    for part in filter(None, path.split(".")):
        name, parent = f"{module.__name__}.{part}", module
        vars(parent).setdefault("__path__", [])
        if name not in sys.modules and importlib.util.find_spec(name) is None:
            made = sys.modules[name] = ModuleType(name)
            vars(made).update(__spec__=ModuleSpec(name, None), __getattr__=missing_from(name))
        module = vars(parent)[part] = importlib.import_module(name)
    return module


def _ignore(*args: Any, **kwargs: Any) -> Any:
    """Registers nothing, whether it is called with a function or used as a decorator."""
    return disable


def _define(path: str, **names: Any) -> None:
    vars(_module(path)).update(names)


def _placeholder(name: str, **members: Any) -> _Placeholder:
    return _Placeholder(name, (), {"__module__": __name__, **members})


def _custom_op(name: str, fn: Any = None, **options: Any) -> Any:
    """They register ops as they are imported. Each becomes a placeholder."""
    op = _placeholder(f"the custom op {name}", register_autograd=_ignore, register_fake=_ignore)
    return op if fn else lambda fn: op


def _correct_fan(tensor: Tensor, mode: str) -> int:
    return _calculate_fan_in_and_fan_out(tensor)[("fan_in", "fan_out").index(mode.lower())]


def _check_with(error: type[Exception], condition: Any, message: Any = None) -> None:
    """An exported model has no checks of its data."""
    if isinstance(condition, Tensor):
        condition = tandem.jit.is_tracing() or condition.all()
    if not condition:
        raise error(message() if message else "Expected the condition to be True")


def _is_positive_definite(matrix: Tensor) -> Tensor:
    """Of one matrix: the covariance from which the embeddings of new tokens are drawn."""
    try:
        is_finite: Tensor = tandem.linalg.cholesky(matrix).isfinite().all()
        return is_finite & tandem.tensor(matrix.allclose(matrix.T, atol=1e-6))
    except RuntimeError:
        return tandem.tensor(False)


for _line in _PLACEHOLDERS.split():
    _path, _, _names = _line.rpartition(".")
    for _name in _names.split(","):
        _define(_path, **{_name: _placeholder(f"torch.{_path}.{_name}".replace("..", "."))})

# On a rank, transformers makes these as it is imported. They only say how a DTensor is laid out.
for _name in ("Partial", "Replicate", "Shard", "_StridedShard"):
    _layout = type(_name, (), {"__init__": lambda *_, **__: None})
    for _path in ("distributed.tensor", "distributed.tensor.placement_types"):
        _define(_path, **{_name: _layout})

# Or transformers would fetch GPU kernels that are built against libtorch.
os.environ.setdefault("USE_HUB_KERNELS", "0")

# No tensor can have these types.
_SIZES = {"uint16": 2, "uint32": 4, "uint64": 8, "float8_e4m3fn": 1, "float8_e5m2": 1}
for _name, _size in _SIZES.items():
    _define("", **{_name: tandem.dtype(_name, _size)})
vars(tandem.float8_e4m3fn)["_limits"] = 4, -448.0, 448.0

# These tell PyTorch's compiler about functions and classes. Tandem's runs any Python as it is.
_define("_dynamo", allow_in_graph=disable, assume_constant_result=disable)
_define("_dynamo", mark_static_address=_ignore)
_define("_dynamo.eval_frame", OptimizedModule=OptimizedModule)
_define("library", custom_op=_custom_op, register_autograd=_ignore, register_fake=_ignore)
_define("utils._pytree", register_pytree_node=_ignore)
_define("xpu", is_available=lambda: False, device_count=lambda: 0)
_define("cpu", device_count=lambda: 1, set_device=_ignore)
_define("distributions.constraints", positive_definite=_Test(2, _is_positive_definite))
_check = functools.partial(_check_with, RuntimeError)
_define("", _check=_check, _check_tensor_all=_check)
_define("", _check_with=_check_with, _check_tensor_all_with=_check_with)
_define("utils.hooks", RemovableHandle=HookHandle)
_define("nn.init", _calculate_correct_fan=_correct_fan)
_define("nn.modules.module", _EXTRA_STATE_KEY_SUFFIX="_extra_state")


@contextlib.contextmanager
def _on_gpu(device: Any) -> Iterator[None]:
    before = tandem.cuda.current_device()
    tandem.cuda.set_device(device)
    try:
        yield
    finally:
        tandem.cuda.set_device(before)


def _device_module(device: Any = None) -> ModuleType:
    return _module(tandem.device(device or tandem.accelerator.current_accelerator() or "cpu").type)


# A checkpoint has a generator's state for each kind of device, and here one serves them all.
_define("cuda", get_rng_state=tandem.get_rng_state, set_rng_state=tandem.set_rng_state)
_define("cuda", device=_on_gpu, is_current_stream_capturing=lambda: False)
_define("", get_device_module=_device_module)
_define("amp", is_autocast_available=lambda device_type: device_type in ("cpu", "cuda"))


class _Torch(importlib.metadata.Distribution):
    """They ask which version of the distribution `torch` is installed. This is its finder too."""

    def read_text(self, filename: str) -> str | None:
        return f"Name: torch\nVersion: {tandem.__version__}\n" if filename == "METADATA" else None

    def locate_file(self, path: Any) -> NoReturn:
        unsupported("the files of the distribution torch")

    def find_distributions(self, context: Any = None) -> list[Self]:
        return [self] if getattr(context, "name", None) == "torch" else []

    def find_spec(self, *args: Any) -> None: ...


sys.meta_path.insert(0, _Torch())
_find_spec = importlib.util.find_spec


def _find_all_but_torchvision(name: str, package: str | None = None) -> ModuleSpec | None:
    """Without torchvision they prepare pictures with Pillow. With it, they need transforms.v2."""
    return None if name == "torchvision" and _is_called_by_them() else _find_spec(name, package)


importlib.util.find_spec = _find_all_but_torchvision


def _is_called_by_them() -> bool:
    """Of the function that calls this one."""
    return sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] in HUGGING_FACE


class _FileBytes:
    """A part of a file, as safetensors takes one from `UntypedStorage.from_file`.

    PyTorch maps the file. Tandem reads each tensor into memory of its own, so that it stays whole
    if the file is saved over, and so that compiled calls need not treat it as shared.
    """

    def __init__(self, file: Any, span: range) -> None:
        self._file, self._span = file, span
        self._mapped: mmap.mmap | None = None

    @classmethod
    def from_file(cls, filename: Any, shared: bool = False, nbytes: int = 0) -> Self:
        if shared or not _is_called_by_them():
            unsupported("UntypedStorage.from_file; see torch.frombuffer")
        return cls(open(filename, "rb", buffering=0), range(nbytes))

    def untyped(self) -> Self:
        return self

    def data_ptr(self) -> int:
        """Of the whole file, from which safetensors copies the tensors that are for a GPU."""
        if self._mapped is None:
            self._mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_COPY)
        return ctypes.addressof(ctypes.c_char.from_buffer(self._mapped))

    def __getitem__(self, part: slice) -> Self:
        return type(self)(self._file, self._span[part])

    def view(self, dtype: Any) -> Tensor:
        if dtype is tandem.bool:
            return self.view(tandem.uint8) != 0
        tensor = _C.empty(len(self._span) // dtype.itemsize, dtype=dtype, device="cpu")
        left = len(self._span)
        memory = memoryview((ctypes.c_char * left).from_address(_address(tensor)))
        while left:
            if not (
                count := os.preadv(self._file.fileno(), [memory[-left:]], self._span.stop - left)
            ):
                raise OSError(f"{self._file.name} is cut off, or has shrunk since it was opened")
            left -= count
        return tensor


def _asarray(obj: Any, *, dtype: Any = None, device: Any = None) -> Any:
    return obj if isinstance(obj, _FileBytes) else _C.as_tensor(obj, dtype, device)


class _Storage:
    """What they ask of a tensor's memory, to find the weights that are tied."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor, self.device = tensor, tensor.device

    def data_ptr(self) -> int:
        """It only tells one memory from another."""
        if not _is_called_by_them():
            unsupported("the address of a storage; see Tensor.data_ptr")
        return _address(self._tensor) - self._tensor.storage_offset() * self._tensor.itemsize

    def nbytes(self) -> int:
        return self._tensor._storage_size() * self._tensor.itemsize

    size = nbytes


def _address(tensor: Tensor) -> int:
    return 0 if tensor.is_meta else _C._address(tensor)


def _data_ptr(tensor: Tensor) -> int:
    """Memory whose address is known counts as shared for good, which slows compiled calls. These
    libraries only compare an address, or read from it at once."""
    return _address(tensor) if _is_called_by_them() else _C.TensorBase.data_ptr(tensor)


_define("", UntypedStorage=_FileBytes, asarray=_asarray)
for _owner, _name, _member in (
    (Tensor, "untyped_storage", lambda self: _Storage(self)),
    (Tensor, "data_ptr", _data_ptr),
    (tandem.utils.data.RandomSampler, "_num_samples", property(lambda self: self.num_samples)),
):
    setattr(_owner, _name, _member)
