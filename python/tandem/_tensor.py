"""The class `Tensor`. Its ops come from the table in the bindings."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import tandem._C as _C
from tandem import _types
from tandem._missing import unsupported
from tandem._printing import text_of


class Node(NamedTuple):
    """A tensor's `grad_fn`, which here only names the op that made it."""

    op: str

    def __repr__(self) -> str:
        return f"<{self.op}>"


class HookHandle:
    """Removes a tensor's hook, when asked or at the end of a `with` block."""

    def __init__(self, handle: object) -> None:
        self._handle = handle

    def remove(self) -> None:
        """Stops the hook from being called."""
        _C._remove_hook(self._handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()


def _reshaping(view: str) -> Callable[..., "Tensor"]:
    return lambda self, *args, **kwargs: self._become(getattr(self, view)(*args, **kwargs))


class Tensor(_C.TensorBase):
    """An array, and the history of how it was computed."""

    __module__ = "tandem"
    __slots__ = ()
    __array_priority__ = 1000  # So that `numpy_scalar * tensor` is a tensor.
    __hash__ = object.__hash__
    layout = _types.strided
    is_sparse = is_quantized = is_mps = is_xpu = is_nested = False

    def __new__(cls, *args: Any, device: Any = None) -> Self:
        return _C._make_subclass(cls, _from_sizes_or_data(args, _C.get_default_dtype(), device))

    def __init_subclass__(cls) -> None:
        for name in ("__torch_function__", "__torch_dispatch__"):
            if callable(vars(cls).get(name)) or isinstance(vars(cls).get(name), classmethod):
                unsupported(f"{name}, which {cls.__name__} defines")

    _make_subclass = staticmethod(_C._make_subclass)
    __repr__ = text_of
    grad: "Tensor | None" = vars(_C.TensorBase)["grad"].deleter(
        lambda self: setattr(self, "grad", None)
    )
    _grad, real, grad_dtype = grad, property(lambda self: self), property(lambda self: self.dtype)
    squeeze_, unsqueeze_, t_, transpose_ = map(
        _reshaping, ("squeeze", "unsqueeze", "t", "transpose")
    )

    def backward(
        self,
        gradient: "Tensor | None" = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: "Tensor | Sequence[Tensor] | None" = None,
    ) -> None:
        """Adds this tensor's gradient to the `grad` of each leaf that it depends on."""
        if inputs is None:  # The usual case, with less to unpack.
            return _C._backward((self,), (gradient,), retain_graph or False, create_graph, ())
        backward((self,), (gradient,), retain_graph, create_graph, inputs=inputs)

    def register_hook(self, hook: "Callable[[Tensor], Tensor | None]") -> HookHandle:
        """Calls `hook` with this tensor's gradient, which a returned tensor replaces."""
        return HookHandle(self._register_hook(hook))

    @property
    def grad_fn(self) -> Node | None:
        """The op that made this tensor, or None for a leaf."""
        name = self._node_name()
        return None if name is None else Node(name)

    def detach_(self) -> "Tensor":
        """Makes this tensor a leaf that requires no grad."""
        return self.requires_grad_(False) if self.is_leaf else self._become(self.detach())

    def resize_(self, *size: Any) -> "Tensor":
        """Gives it another shape, and keeps as many of its elements as fit."""
        if self.requires_grad:
            raise RuntimeError("resize_ cannot take a tensor that requires grad")
        like = _C.empty(*size, dtype=self.dtype, device=self.device)
        _, memory, _, offset = self._storage()
        kept = memory[offset : offset + like.numel()]
        if len(kept) < like.numel():
            kept = _C.cat([kept, like.view(-1)[len(kept) :]])
        self.data = kept.view_as(like)
        return self

    def resize_as_(self, other: "Tensor") -> "Tensor":
        """`resize_(other.shape)`."""
        return self.resize_(other.shape)

    def type(self, dtype: Any = None, non_blocking: bool = False) -> Any:
        """Converts to a type such as `torch.float32` or `torch.FloatTensor`, or names its own."""
        if dtype is None:
            return str(TENSOR_TYPES[self.dtype, self.device.type])
        if isinstance(dtype, _types.dtype):
            return self.to(dtype)
        name = "torch.FloatTensor" if dtype in (Tensor, "torch.Tensor") else str(dtype)
        for kind in TENSOR_TYPES.values():
            if str(kind) == name:
                return self.to(
                    self.device if kind.place == self.device.type else kind.place, kind.dtype
                )
        raise ValueError(f"{dtype!r} is not a type of tensor")

    def new(self, *args: Any, device: Any = None) -> "Tensor":
        """A tensor of this one's type and on its device, from sizes or from data."""
        return _from_sizes_or_data(args, self.dtype, device or self.device)

    def element_size(self) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    itemsize = property(element_size)
    nbytes = property(lambda self: self.numel() * self.dtype.itemsize)

    def get_device(self) -> int:
        """The number of its GPU, or -1 on the CPU."""
        return max(self.device._code(), -1)

    def __iter__(self) -> "Iterator[Tensor]":
        if self.dim() == 0:
            raise TypeError("a 0-d tensor cannot be iterated over")
        return iter(self.unbind(0))

    def __reversed__(self) -> "Tensor":
        return self.flip(0)

    def __contains__(self, element: "Tensor | float") -> bool:
        return bool(self.eq(element).any())

    def __ipow__(self, other: "Tensor | float") -> "Tensor":  # type: ignore[misc,unused-ignore]
        return self.pow_(other)

    def __imod__(self, other: "Tensor | float") -> "Tensor":  # type: ignore[misc,unused-ignore]
        return self.remainder_(other)

    def __ifloordiv__(self, other: "Tensor | float") -> "Tensor":  # type: ignore[misc,unused-ignore]
        return self.floor_divide_(other)

    def __format__(self, spec: str) -> str:
        is_number = self.dim() == 0 and (bool(spec) or type(self) is Tensor)
        return format(self.item(), spec) if is_number else object.__format__(self, spec)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        array = self.numpy()
        return array.astype(dtype or array.dtype, copy=bool(copy))

    def __array_wrap__(
        self, array: Any, context: Any = None, return_scalar: bool = False
    ) -> "Tensor":
        return _C.from_numpy(array)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: bool | None = None,
    ) -> Any:
        """Any `stream` will do, since an export waits for the GPU."""
        if self.requires_grad or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("DLPack takes a tensor that requires no grad, on its own device")
        return _C._to_dlpack(self.clone() if copy else self, (max_version or (0,))[0] >= 1)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (2, self.get_device()) if self.is_cuda else (1, 0)

    def __deepcopy__(self, memo: dict[Any, Any]) -> Self:
        if not self.is_leaf:
            raise RuntimeError(
                "deepcopy takes only leaves, but this tensor has a history; detach() it"
            )
        key = ("memory", self._storage_key())  # Views of one memory stay so.
        memo[key] = data = self._on_copied_memory(memo.get(key))
        memo[id(self)] = result = _C._make_subclass(type(self), data, self.requires_grad)
        result.grad = copy.deepcopy(self.grad, memo)
        vars(result).update(copy.deepcopy(vars(self), memo))
        return result

    def __copy__(self) -> Self:
        result = _C._make_subclass(type(self), self, self.requires_grad)
        vars(result).update(vars(self))
        return result

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        state = vars(self) or None
        if self.is_shared():
            from tandem.multiprocessing import _View

            shared = type(self), _View(tensor=self.detach()), self.requires_grad
            return _C._make_subclass, shared, state
        fields = self._bytes(), self.dtype, tuple(self.shape), str(self.device), self.requires_grad
        return _unpickle, (type(self), *fields), state


def _unpickle(
    kind: type,
    data: bytes,
    dtype: _types.dtype,
    shape: tuple[int, ...],
    device: str,
    requires_grad: bool,
) -> Tensor:
    return _C._make_subclass(
        kind, _C.frombuffer(data, dtype=dtype).view(shape).to(device), requires_grad
    )


def _from_sizes_or_data(args: tuple[Any, ...], dtype: _types.dtype, device: Any) -> Tensor:
    """What `Tensor(2, 3)` and `Tensor([2, 3])` make."""
    if len(args) == 1 and isinstance(args[0], Tensor):
        return args[0].to(device, dtype).view_as(args[0])
    if len(args) == 1 and hasattr(args[0], "__len__") and not isinstance(args[0], _types.Size):
        return _C.as_tensor(args[0], dtype, device)
    return _C.empty(*args or (0,), dtype=dtype, device=device)


class TensorType(type):
    """The class of `FloatTensor` and its kin, which make and recognise tensors."""

    dtype: _types.dtype
    place: str

    def __call__(cls, *args: Any, device: Any = None) -> Tensor:
        return _from_sizes_or_data(args, cls.dtype, device or cls.place)

    def __instancecheck__(cls, x: object) -> bool:
        return isinstance(x, Tensor) and (x.dtype, x.device.type) == (cls.dtype, cls.place)

    def __str__(cls) -> str:
        return f"torch.{'cuda.' * (cls.place == 'cuda')}{cls.__name__}"


_TYPE_NAMES = "Bool Byte Char Short Int Long Half BFloat16 Float Double".split()  # noqa: SIM905
TENSOR_TYPES = {
    (dtype, place): TensorType(
        f"{name}Tensor", (), {"dtype": dtype, "place": place, "__module__": module}
    )
    for name, dtype in zip(_TYPE_NAMES, _types.DTYPES.values(), strict=False)
    for place, module in (("cpu", "tandem"), ("cuda", "tandem.cuda"))
}


def as_tuple(tensors: Any) -> tuple[Any, ...]:
    """None, one tensor or several, as a tuple."""
    return () if tensors is None else (tensors,) if isinstance(tensors, Tensor) else tuple(tensors)


def backward(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensor | Sequence[Tensor] | None = None,
) -> None:
    """One backward pass from several tensors. With `inputs`, only their `grad` changes."""
    wanted = as_tuple(inputs)
    if inputs is not None and not wanted:
        raise RuntimeError("backward: `inputs` must not be empty")
    _C._backward(
        as_tuple(tensors), as_tuple(grad_tensors), bool(retain_graph), create_graph, wanted
    )


_C._set_classes(_types, Tensor)
