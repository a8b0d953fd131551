"""The orders in which a loader takes samples."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar

import tandem

_Index = TypeVar("_Index", covariant=True)


class Sampler(Generic[_Index]):
    """A subclass defines `__iter__`, which gives indices, and usually `__len__`."""


@dataclass(eq=False)
class SequentialSampler(Sampler[int]):
    """Every index in order."""

    data_source: Any

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


@dataclass(eq=False)
class RandomSampler(Sampler[int]):
    """`num_samples` random indices, by default as many as there are samples."""

    data_source: Any
    replacement: bool = False
    num_samples: int | None = None
    generator: Any = None

    def __iter__(self) -> Iterator[int]:
        # With a generator of its own, how far a loader reads ahead changes no other random number.
        generator = self.generator or tandem.Generator().manual_seed(int(tandem.randint(2**62, ())))
        count, left = len(self.data_source), len(self)
        if count < 1 or left < 1:
            raise ValueError(f"RandomSampler: cannot draw num_samples={left} of {count}")
        while left > 0:
            if self.replacement:
                drawn = tandem.randint(count, (min(left, 1024),), generator=generator)
            else:
                drawn = tandem.randperm(count, generator=generator)[:left]
            left -= len(drawn)
            yield from drawn.tolist()

    def __len__(self) -> int:
        return len(self.data_source) if self.num_samples is None else self.num_samples


@dataclass(eq=False)
class SubsetRandomSampler(Sampler[int]):
    """These indices in a random order."""

    indices: Any
    generator: Any = None

    def __iter__(self) -> Iterator[int]:
        for i in tandem.randperm(len(self), generator=self.generator).tolist():
            yield self.indices[i]

    def __len__(self) -> int:
        return len(self.indices)


@dataclass(eq=False)
class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, drawn in proportion to `weights`."""

    weights: Any
    num_samples: int
    replacement: bool = True
    generator: Any = None

    def __iter__(self) -> Iterator[int]:
        weights = tandem.as_tensor(self.weights, dtype=tandem.float64)
        drawn = weights.multinomial(self.num_samples, self.replacement, generator=self.generator)
        yield from drawn.tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[Any]]):
    """Lists of `batch_size` indices from another sampler."""

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        if not isinstance(batch_size, int) or batch_size < 1:
            raise ValueError(f"batch_size must be a positive integer, but is {batch_size!r}")
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last

    def __iter__(self) -> Iterator[list[Any]]:
        indices, least = iter(self.sampler), self.batch_size if self.drop_last else 1
        while len(batch := list(islice(indices, self.batch_size))) >= least:
            yield batch

    def __len__(self) -> int:
        spare = 0 if self.drop_last else self.batch_size - 1
        return (len(self.sampler) + spare) // self.batch_size  # type: ignore[arg-type]
