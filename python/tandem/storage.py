"""Reads the storages inside plain pickles of PyTorch's tensors."""

from tandem.serialization import _load_from_bytes as _load_from_bytes
