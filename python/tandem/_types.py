"""What describes a tensor: its type, device, layout and size."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import tandem._C as _C
from tandem._missing import unsupported

if TYPE_CHECKING:
    from tandem._tensor import Tensor

# fmt: off
__all__ = [
    "Size", "bfloat16", "bool_", "channels_last", "channels_last_3d", "complex64", "complex128",
    "contiguous_format", "device", "dtype", "finfo", "float16", "float32", "float64", "iinfo",
    "int8", "int16", "int32", "int64", "layout", "memory_format", "preserve_format",
    "strided", "uint8",
]
# fmt: on


class _Constant:
    """One of a few objects that the package holds under their own names."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"torch.{self._name}"

    def __reduce__(self) -> str:
        return self._name


class dtype(_Constant):
    """The type of a tensor's elements."""

    __module__ = "tandem"

    def __init__(self, name: str, itemsize: int) -> None:
        super().__init__(name)
        self.itemsize = itemsize
        self.is_floating_point = "float" in name
        self.is_complex = "complex" in name
        self.is_signed = name != "bool" and not name.startswith("uint")


class layout(_Constant):
    """Tensors are all `strided`."""

    __module__ = "tandem"


class memory_format(_Constant):
    """The order of a tensor's dimensions in memory."""

    __module__ = "tandem"


class device:
    """Where a tensor is: `device("cpu")`, `device("cuda:1")` or `device("cuda", 1)`.

    In a `with` block it is where new tensors go.
    """

    __module__ = "tandem"
    type: str
    index: int | None

    def __init__(self, type: "str | int | device", index: int | None = None) -> None:
        name, colon, number = str(f"cuda:{type}" if isinstance(type, int) else type).partition(":")
        if not name.isalpha() or (colon and (index is not None or not number.isdecimal())):
            raise RuntimeError(f"{type!r} names no device; try 'cpu', 'cuda' or 'cuda:0'")
        self.type, self.index = name, int(number) if colon else index
        if (self.index or 0) < 0:
            raise RuntimeError(f"a device's index must not be negative, but is {index}")

    def _code(self) -> int:
        """The library's number for it."""
        if self.type == "cuda":
            return -1 if _cuda_is_cpu else _current_gpu if self.index is None else self.index
        return {"cpu": -1, "meta": -2}.get(self.type) or unsupported(f"the device '{self}'")

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device(type='{self.type}'{'' if self.index is None else f', index={self.index}'})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and (self.type, self.index) == (other.type, other.index)

    def __hash__(self) -> int:
        return hash((self.type, self.index))

    def __reduce__(self) -> tuple[Any, ...]:
        return device, (self.type,) if self.index is None else (self.type, self.index)

    def __enter__(self) -> Self:
        _outer_devices.append(_C._swap_default_device(self))
        return self

    def __exit__(self, *error: object) -> None:
        _C._swap_default_device(_outer_devices.pop())


_current_gpu = 0  # What "cuda" means. cuda.set_device() changes it.
_cuda_is_cpu = False  # On a rank of a machine with no GPU, after cuda.set_device().
_outer_devices: list[Any] = []
CPU = device("cpu")


class Size(tuple[int, ...]):
    """A tensor's shape."""

    __module__ = "tandem"
    __slots__ = ()

    def numel(self) -> int:
        """The product of the sizes."""
        return math.prod(self)

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Size, (tuple(self),)

    def __add__(self, other: Any) -> "Size":
        return Size(tuple(self) + other)

    def __radd__(self, other: Any) -> "Size":
        return Size(other + tuple(self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, count: Any) -> "Size":
        return Size(tuple(self) * count)

    def __getitem__(self, index: Any) -> Any:
        item = tuple.__getitem__(self, index)
        return Size(item) if type(index) is slice else item


class Extrema(NamedTuple):
    """What `max`, `sort` and `topk` return."""

    values: "Tensor"
    indices: "Tensor"


class finfo:
    """The limits of a floating-point type."""

    def __init__(self, type: Any = None) -> None:
        type = _C.get_default_dtype() if type in (None, float) else type
        if not type.is_floating_point:
            raise TypeError(f"finfo needs a floating-point type, not {type}; see iinfo")
        limits: tuple[int, float, float] = vars(type).get("_limits") or _C._limits(type)
        digits, self.min, self.max = limits
        self.dtype, self.bits = type._name, 8 * type.itemsize
        self.eps = 2.0 ** (1 - digits)
        self.tiny = self.smallest_normal = 2.0 ** (2 - math.frexp(self.max)[1])
        self.resolution = 10.0 ** -int(-math.log10(self.eps))


class iinfo:
    """The limits of an integer type."""

    def __init__(self, type: Any) -> None:
        type = int64 if type is int else type
        if "int" not in type._name:
            raise TypeError(f"iinfo needs an integer type, not {type}; see finfo")
        self.dtype, self.bits = type._name, 8 * type.itemsize
        self.max = 2 ** (self.bits - type.is_signed) - 1
        self.min = -self.max - 1 if type.is_signed else 0


bool_, uint8, int8 = dtype("bool", 1), dtype("uint8", 1), dtype("int8", 1)
int16, int32, int64 = dtype("int16", 2), dtype("int32", 4), dtype("int64", 8)
float16, bfloat16 = dtype("float16", 2), dtype("bfloat16", 2)
float32, float64 = dtype("float32", 4), dtype("float64", 8)
# Programs compare with these. No tensor can have them.
complex64, complex128 = dtype("complex64", 8), dtype("complex128", 16)
DTYPES = {each._name: each for each in list(globals().values()) if isinstance(each, dtype)}

strided = layout("strided")
contiguous_format, preserve_format, channels_last, channels_last_3d = map(
    memory_format, ("contiguous_format", "preserve_format", "channels_last", "channels_last_3d")
)
