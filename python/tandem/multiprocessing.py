"""Python's `multiprocessing`. It copies a tensor, unless `share_memory_()` has been called."""

from multiprocessing import *  # noqa: F403
from multiprocessing import reduction
from types import SimpleNamespace
from typing import Any
from weakref import WeakValueDictionary

from tandem import _C


class _View(SimpleNamespace):
    """A shared `tensor` in a pickle. Only the pickler of `multiprocessing` sends it as a view."""

    def __reduce__(self) -> Any:
        return self.tensor.clone().__reduce_ex__(2)


class _Memory(SimpleNamespace):
    """All the memory of such a tensor. Its views have one such object, which is sent once."""

    def __reduce__(self) -> Any:
        return _receive, (reduction.DupFd(_C._shared_file(self.flat)), self.flat.dtype)


_memories = WeakValueDictionary[int, _Memory]()


def _send(view: _View) -> Any:
    key, flat, stride, offset = view.tensor._storage()
    memory = _memories.setdefault(key, _Memory(flat=flat))
    return _C.as_strided, (memory, tuple(view.tensor.shape), stride, offset)


def _receive(handle: Any, dtype: Any) -> Any:
    return _C._map_shared_file(handle.detach(), dtype)


reduction.register(_View, _send)
