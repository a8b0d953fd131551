"""`save` and `load`, in PyTorch's format: a zip of one pickle and the tensors' storages."""

import contextlib
import io
import os
import pickle
import re
import struct
import zipfile
from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import tandem
from tandem import _C, Tensor, _utils
from tandem._missing import unsupported
from tandem._tensor import TENSOR_TYPES

_STORAGES = {dtype: f"torch.{t.__name__[:-6]}Storage" for (dtype, _), t in TENSOR_TYPES.items()}
# What a file may name under `weights_only`.
_SAFE: dict[str, Any] = {
    **{name: dtype for dtype, name in _STORAGES.items()},
    **{repr(dtype): dtype for dtype in _STORAGES},
    **{f"torch.{c.__name__}": c for c in (tandem.Size, tandem.device)},
    **{f"torch._utils.{n}": f for n, f in vars(_utils).items() if n.startswith("_rebuild")},
    **{f"builtins.{c.__name__}": c for c in (set, complex, bytes, bytearray)},
    **{f"collections.{c.__name__}": c for c in (OrderedDict, Counter)},
    "_codecs.encode": lambda text, _: text.encode("latin1"),
}
_added: dict[str, Any] = {}


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Lets `load` call these classes and functions. Each may be a pair (object, saved name)."""
    _added.update(g[::-1] if isinstance(g, tuple) else (_saved_name(g), g) for g in safe_globals)


@contextlib.contextmanager
def safe_globals(safe_globals: Iterable[Any]) -> Iterator[None]:
    """Does as `add_safe_globals`, inside a `with` block."""
    global _added
    before, _added = _added, _added.copy()
    try:
        add_safe_globals(safe_globals)
        yield
    finally:
        _added = before


def _saved_name(obj: Any) -> str:
    """The full name of a class or a function, as PyTorch would pickle it."""
    name = f"{obj.__module__}.{obj.__qualname__}"
    for home in (tandem, tandem.nn.functional):  # Their names are defined in private modules.
        if name.startswith("tandem._") and obj is vars(home).get(obj.__name__, home):
            name = f"{home.__name__}.{obj.__name__}"
    return re.sub(r"^tandem\.", "torch.", re.sub(r"^tandem\.vision\.", "torchvision.", name))


class _Global(str):
    """A name in PyTorch, to be pickled as the object that has it."""

    __call__ = unsupported  # The pickler wants a rebuilder to be callable.


class _Pickler(pickle._Pickler):
    storages: dict[int, tuple[str, Tensor]]

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        name = obj if type(obj) is _Global else ""
        if isinstance(obj, tandem.dtype | tandem.layout | tandem.memory_format):
            name = repr(obj)
        elif callable(obj) and "." not in getattr(obj, "__qualname__", "."):
            name = _saved_name(obj)
        if name.startswith(("torch.", "torchvision.")):
            self.write("c{}\n{}\n".format(*name.rsplit(".", 1)).encode())  # type: ignore[attr-defined]
        else:
            super().save(obj, save_persistent_id)  # type: ignore[misc]

    def persistent_id(self, obj: Any) -> Any:
        return obj if type(obj) is tuple and len(obj) == 5 and type(obj[1]) is _Global else None

    def reducer_override(self, obj: Any) -> Any:
        if not isinstance(obj, Tensor):
            return NotImplemented
        rest: Any = (obj.requires_grad, OrderedDict())
        if type(obj) is tandem.nn.Parameter:
            name, state = ("_with_state", [vars(obj)]) if vars(obj) else ("", [])
            return _Global(f"torch._utils._rebuild_parameter{name}"), (obj.detach(), *rest, *state)
        memory, flat, stride, offset = obj._storage()
        key, flat = self.storages.setdefault(memory, (str(len(self.storages)), flat))
        attributes = vars(obj).keys() - {"_is_buffer", "persistent"}  # These only register it.
        if type(obj) is not Tensor or attributes or flat.dtype != obj.dtype:
            unsupported("saving a tensor with a subclass, attributes or memory of another dtype")
        storage = ("storage", _Global(_STORAGES[flat.dtype]), key, str(obj.device), len(flat))
        return _utils._rebuild_tensor_v2, (storage, offset, tuple(obj.shape), tuple(stride), *rest)


def save(
    obj: Any, f: Any, *, pickle_protocol: int = 2, _use_new_zipfile_serialization: Any = 1
) -> None:
    """Writes `obj` to a file object, or to a path, whose old file stays until the new is whole."""
    (pickler := _Pickler(pickled := io.BytesIO(), pickle_protocol)).storages = {}
    pickler.dump(obj)
    atomic = None if hasattr(f, "write") else _C._open_atomic(os.fsdecode(f))
    write = partial(_C._write_atomic, atomic) if atomic else f.write
    stream: Any = SimpleNamespace(write=write, flush=getattr(f, "flush", lambda: None))
    records: Any = {"data.pkl": pickled.getvalue(), "byteorder": b"little", "version": b"3\n"}
    records |= {f"data/{key}": flat for key, flat in pickler.storages.values()}
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in records.items():
            info = zipfile.ZipInfo(f"archive/{name}")
            padding = -(archive.start_dir + len(info.filename) + 34) % 64  # 34 bytes of header.
            info.extra = struct.pack(f"<2sH{padding}x", b"FB", padding)  # Aligns it for mapping.
            archive.writestr(info, data._bytes() if isinstance(data, Tensor) else data)
    if atomic:
        _C._commit_atomic(atomic)


def _safe_numpy() -> dict[str, Any]:
    """Stand-ins for NumPy's rebuilders, which make only arrays and scalars of plain numbers."""
    import numpy as np

    numbers = {np.dtype(code).str[1:]: np.dtype(code) for code in "?bBhHiIlLefdFD"}
    makers = {"dtype": lambda code, *_: numbers[code], "_reconstruct": lambda *_: np.empty(0)}
    return makers | {"ndarray": "", "scalar": lambda t, b: np.frombuffer(b, numbers[t.str[1:]])[0]}


class _Unpickler(pickle._Unpickler):
    weights_only, stack = True, list[Any]()

    def find_class(self, module: str, name: str) -> Any:
        full = f"{module}.{name}".replace("__builtin__.", "builtins.")
        if full in _added or full in _SAFE:
            return _added.get(full, _SAFE.get(full))
        if not self.weights_only:
            return super().find_class(_utils.tandem_name(module), name)
        if re.fullmatch(r"numpy(\._?core\.multiarray)?", module) and name in _safe_numpy():
            return _safe_numpy()[name]
        hint = "If you trust it, use serialization.add_safe_globals or weights_only=False"
        raise pickle.UnpicklingError(f"Weights only load failed: the file needs {full}. {hint}")

    def _build(self) -> None:
        """Sets an object's state, but lets no untrusted file alter a class, function or dtype."""
        kind, allowed = type(target := self.stack[-2]), (OrderedDict, *_added.values())
        if not self.weights_only or kind in allowed or kind.__name__ == "ndarray":
            pickle._Unpickler.dispatch[pickle.BUILD[0]](self)  # type: ignore[arg-type]
        elif kind.__module__ != "numpy.dtypes" or self.stack.pop() != target.__reduce__()[2]:
            raise pickle.UnpicklingError(f"Weights only load failed: the file alters a {kind}")

    dispatch = pickle._Unpickler.dispatch | {pickle.BUILD[0]: _build}  # type: ignore[assignment]


def _from_bytes(data: bytes, dtype: Any, length: int) -> Tensor:
    if len(data) != length * dtype.itemsize:
        raise RuntimeError(f"load: the file has {len(data)} bytes for {length} values of {dtype}")
    return tandem.frombuffer(data, dtype=tandem.uint8 if dtype == tandem.bool else dtype).to(dtype)


def _next_archive(file: Any, start: int, end: int) -> tuple[zipfile.ZipFile, int]:
    """The zip at `start`, and its end. Other saves may follow it, and a zip is read backwards."""
    archive = zipfile.ZipFile(file)
    if archive.filelist[0].header_offset > start:
        file.seek(start)
        rest = io.BytesIO(file.read())
        while length := (archive := zipfile.ZipFile(rest)).filelist[0].header_offset:
            end = start + rest.truncate(length)
    return archive, end


def _read(file: Any, map_location: Any, weights_only: bool, options: Any) -> Any:
    start, zipped, size = file.tell(), file.read(4) == b"PK\3\4", file.seek(0, os.SEEK_END)
    file.seek(start)
    storages: dict[str, Tensor] = {}

    def storage(saved: Any) -> Any:
        if saved[0] == "module":  # The older format keeps each module's source beside its class.
            return saved[1]
        _, dtype, key, place, length = saved[:5] if saved[5:] == (None,) else saved
        if key not in storages:
            data = records[f"data/{key}"]() if zipped else bytes(min(length * dtype.itemsize, size))
            flat, to = _from_bytes(data, dtype, length), map_location
            to = to(flat, place) if callable(to) else to.get(place) if isinstance(to, dict) else to
            storages[key] = to if isinstance(to, Tensor) else flat.to(to or place)
        return storages[key]

    def unpickle(source: Any) -> Any:
        unpickler = _Unpickler(source, **{"encoding": "utf-8"} | options)
        vars(unpickler).update(weights_only=weights_only, persistent_load=storage)
        return unpickler.load()

    if zipped:
        archive, end = _next_archive(file, start, size)
        records = {n.partition("/")[2]: partial(archive.read, n) for n in archive.namelist()}
        if "constants.pkl" in records or records.get("byteorder", bytes)() == b"big":
            unsupported("loading a TorchScript archive or a big-endian file")
        result = unpickle(io.BytesIO(records["data.pkl"]()))
        file.seek(end)
        return result
    # The older format is five pickles, and then each storage after its length.
    if unpickle(file) != 0x1950A86A20F9469CFC6C:
        raise RuntimeError("load: this is not a file that save wrote")
    _version, _system, result, keys = (unpickle(file) for _ in range(4))
    for flat in map(storages.pop, keys):
        flat.copy_(_from_bytes(file.read(8 + flat.nbytes)[8:], flat.dtype, len(flat)))
    if storages:
        raise RuntimeError("load: the file lacks a storage")
    return result


def load(f: Any, map_location: Any = None, *, weights_only: Any = None, **options: Any) -> Any:
    """Reads what `save` wrote, here or in PyTorch. Only `weights_only=False` runs a file's code."""
    options.pop("mmap", None)  # It would change no value. Other options are the unpickler's.
    with contextlib.nullcontext(f) if hasattr(f, "read") else open(os.fspath(f), "rb") as file:
        try:
            return _read(file, map_location, weights_only is not False, options)
        except (zipfile.BadZipFile, struct.error, LookupError) as error:
            raise RuntimeError(f"load: the file is damaged or unsupported: {error!r}") from error
