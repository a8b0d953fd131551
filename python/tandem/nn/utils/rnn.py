"""Batches of sequences of different lengths, padded or packed."""

from typing import Any, NamedTuple

import tandem
from tandem import _C, Tensor

pad_packed_sequence = _C._pad_packed_sequence


class PackedSequence(NamedTuple):
    """Every sequence's first step, then the second steps, and so on, the longest sequence first."""

    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Any = None
    unsorted_indices: Any = None

    def to(self, *args: Any, **kwargs: Any) -> "PackedSequence":
        data = self.data.to(*args, **kwargs)
        orders = (x if x is None else x.to(data.device) for x in self[2:])
        return PackedSequence(data, self.batch_sizes, *orders)


def pack_padded_sequence(input: Tensor, lengths: Any, batch_first: bool = False,
                         enforce_sorted: bool = True) -> PackedSequence:  # fmt: skip
    """Packs [L, N, ...], given the length of each sequence."""
    return PackedSequence(*_C._pack(input, tandem.as_tensor(lengths), batch_first, enforce_sorted))


def pad_sequence(sequences: Any, batch_first: bool = False, padding_value: float = 0.0,
                 padding_side: str = "right") -> Tensor:  # fmt: skip
    """Stacks N tensors [length, ...] as [L, N, ...], where L is the longest length."""
    left = ("right", "left").index(padding_side) == 1
    return _C._pad_sequence(list(sequences), batch_first, padding_value, left)


def pack_sequence(sequences: list[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Packs tensors [length, ...]."""
    lengths = [len(sequence) for sequence in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, False, enforce_sorted)
