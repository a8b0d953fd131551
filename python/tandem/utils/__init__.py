"""Data loading, checkpointing, DLPack and TensorBoard."""

from tandem.utils import checkpoint, data, dlpack  # noqa: F401
