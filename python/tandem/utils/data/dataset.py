"""Datasets, and ways to join and split them."""

import bisect
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, Generic, TypeVar

import tandem

_Sample = TypeVar("_Sample", covariant=True)


class Dataset(Generic[_Sample]):
    """Samples by index. A subclass defines `__getitem__`, and usually `__len__`."""

    def __getitem__(self, index: Any) -> _Sample:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __add__(self, other: Any) -> "ConcatDataset[_Sample]":
        return ConcatDataset([self, other])


class IterableDataset(Dataset[_Sample], Iterable[_Sample]):
    """A stream of samples. Each worker of a loader iterates over its own copy."""


class TensorDataset(Dataset[tuple[tandem.Tensor, ...]]):
    """Each sample is one row of every tensor."""

    def __init__(self, *tensors: tandem.Tensor) -> None:
        if len({len(tensor) for tensor in tensors}) > 1:
            raise AssertionError(f"the tensors' lengths differ: {[len(t) for t in tensors]}")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[tandem.Tensor, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def __len__(self) -> int:
        return len(self.tensors[0])


class Subset(Dataset[_Sample]):
    """The samples of `dataset` at `indices`."""

    def __init__(self, dataset: Dataset[_Sample], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: Any) -> _Sample:
        many = isinstance(idx, list)
        return self.dataset[[self.indices[i] for i in idx] if many else self.indices[idx]]

    def __getitems__(self, indices: list[int]) -> Any:
        many = getattr(self.dataset, "__getitems__", None)
        if many is None or type(self).__getitem__ is not Subset.__getitem__:
            return [self[i] for i in indices]
        return many([self.indices[i] for i in indices])

    def __len__(self) -> int:
        return len(self.indices)


class ConcatDataset(Dataset[_Sample]):
    """Datasets one after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, idx: int) -> Any:
        part = bisect.bisect_right(self.cumulative_sizes, idx := range(len(self))[idx])
        return self.datasets[part][idx - (self.cumulative_sizes[part - 1] if part else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


def random_split(dataset: Any, lengths: Sequence[Any], generator: Any = None) -> list[Subset[Any]]:
    """Splits a dataset at random, into parts of these lengths, or of these fractions."""
    total = len(dataset)
    if math.isclose(sum(lengths), 1):
        floors = [int(total * fraction) for fraction in lengths]
        lengths = [n + (i < total - sum(floors)) for i, n in enumerate(floors)]
    if sum(lengths) != total or min(lengths) < 0:
        raise ValueError(f"random_split: {lengths} do not add up to the dataset's {total} samples")
    order = tandem.randperm(total, generator=generator).tolist()
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return [Subset(dataset, order[start:end]) for start, end in bounds]
