"""Reads the storages inside plain pickles of PyTorch's tensors."""

from io import BytesIO

from tandem.serialization import load

_load_from_bytes = lambda data: load(BytesIO(data))  # noqa: E731
