"""Python's values on the pipe to and from server.cc.

A value is its kind, then words, and for some kinds raw bytes. Elements travel as float64 or int64.
A tensor is sent in its memory's order, so that the server can give it the same kind of layout.
"""

import subprocess
from typing import Any

import torch
from torch import Tensor

DTYPES = {
    name: getattr(torch, name)
    for name in ("float32", "float64", "float16", "bfloat16", "int64", "int32", "uint8", "bool")
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}
MAX_RANK = 10


class Inexpressible(Exception):
    """Tandem has no such kind of value."""


def carrier(dtype: torch.dtype) -> torch.dtype:
    return torch.float64 if dtype.is_floating_point else torch.int64


def name_of(dtype: torch.dtype) -> str:
    if dtype not in NAMES:
        raise Inexpressible(str(dtype))
    return NAMES[dtype]


def encode_tensor(x: Tensor) -> bytes:
    name = name_of(x.dtype)
    if x.layout != torch.strided or x.device.type != "cpu" or x.dim() > MAX_RANK:
        raise Inexpressible(f"a tensor that is sparse, or has over {MAX_RANK} dimensions")
    held = x.detach()[tuple(slice(1 if stride == 0 else None) for stride in x.stride())]
    order = sorted(range(x.dim()), key=lambda d: -x.stride(d))
    stored = held.permute(order)
    words = ["tensor", name, int(x.requires_grad), int(not stored.is_contiguous())]
    for numbers in (stored.shape, [order.index(d) for d in range(x.dim())], x.shape):
        words += [len(numbers), *numbers]
    header = " ".join(map(str, [*words, stored.numel(), ""]))
    return header.encode() + stored.to(carrier(x.dtype)).numpy().tobytes()


def encode(value: Any) -> bytes:
    match value:
        case None:
            return b"none "
        case bool():
            return b"bool %d " % value
        case int() if -(2**63) <= value < 2**63:
            return b"int %d " % value
        case float():
            return f"real {value.hex()} ".encode()
        case str():
            return b"text %d %b" % (len(value.encode()), value.encode())
        case torch.dtype():
            return b"dtype" + encode(name_of(value)).removeprefix(b"text")
        case torch.device() | torch.memory_format() | torch.layout():
            return encode(str(value))
        case Tensor():
            return encode_tensor(value)
        case slice():
            return b"slice 3 " + b"".join(map(encode, (value.start, value.stop, value.step)))
        case list() | tuple():
            return b"list %d " % len(value) + b"".join(map(encode, value))
        case _ if value is Ellipsis:
            return b"ellipsis "
    raise Inexpressible(f"a value of type {type(value).__name__}")


class Server:
    """A running server.cc. `rows` maps the name of each row to its parameters."""

    def __init__(self, program: str) -> None:
        self.program = program
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(self.program, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        lines = iter(lambda: self.process.stdout.readline().decode().strip(), "")
        self.rows = dict(line.split(" ", 1) for line in lines)

    def ask(self, row: str, compiled: bool, arguments: bytes, upstream: list) -> list:
        """Returns the outcome, a message, the outputs and the gradients."""
        try:
            request = [b"list 4 ", encode(row), encode(compiled), arguments, encode(upstream)]
            self.process.stdin.writelines(request)
            self.process.stdin.flush()
            return self.read()
        except (BrokenPipeError, EOFError):
            status = self.process.wait()
            self.start()
            return ["crash", f"the server ended with status {status}", [], []]

    def read(self) -> Any:
        stream = self.process.stdout
        match stream.readline().decode().split():
            case ["none"]:
                return None
            case ["text", size]:
                return stream.read(int(size)).decode()
            case ["list", count]:
                return [self.read() for _ in range(int(count))]
            case ["tensor", name, requires_grad, *sizes]:
                x = torch.empty([int(size) for size in sizes], dtype=carrier(DTYPES[name]))
                stream.readinto(x.view(-1).numpy())
                return x.to(DTYPES[name]).requires_grad_(requires_grad == "1")
        raise EOFError
