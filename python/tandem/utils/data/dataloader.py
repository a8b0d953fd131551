"""The loader, which turns samples into batches."""

import copy
import itertools
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import tandem
from tandem.utils.data.dataset import IterableDataset
from tandem.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler

_Batch = TypeVar("_Batch", covariant=True)
_worker_info: Any = None


def get_worker_info() -> Any:
    """In a loader's worker, its `id`, `num_workers`, `seed` and `dataset`. Elsewhere None."""
    return _worker_info


def _is_numeric_numpy(value: Any) -> bool:
    return getattr(getattr(value, "dtype", None), "kind", "O") in "biufc"


def _like(model: Any, parts: Any) -> Any:
    """`parts`, a dict or a list, in the container type of `model`. A plain tuple gives a list."""
    if isinstance(model, MutableMapping):
        (model := copy.copy(model)).update(parts)
        return model
    return model._make(parts) if hasattr(model, "_make") else parts


def default_collate(batch: Any) -> Any:
    """Stacks tensors, arrays and numbers, also inside dicts and sequences. Leaves strings."""
    if isinstance(first := batch[0], tandem.Tensor) or _is_numeric_numpy(first):
        return tandem.stack(list(map(tandem.as_tensor, batch)))
    if isinstance(first, int | float):
        return tandem.tensor(batch, dtype=tandem.float64 if isinstance(first, float) else None)
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Mapping):
        return _like(first, {key: default_collate([each[key] for each in batch]) for key in first})
    if not isinstance(first, Sequence):
        raise TypeError(f"default_collate: cannot make a batch of {type(first)}")
    if len(set(map(len, batch))) > 1:
        raise RuntimeError("default_collate: the samples of a batch differ in length")
    return _like(first, [default_collate(column) for column in zip(*batch, strict=True)])


def default_convert(data: Any) -> Any:
    """Turns the NumPy arrays of one sample into tensors."""
    if isinstance(data, Mapping):
        return _like(data, {key: default_convert(part) for key, part in data.items()})
    if isinstance(data, list | tuple):
        return _like(data, [default_convert(part) for part in data])
    return tandem.as_tensor(data) if _is_numeric_numpy(data) else data


def _fetcher(dataset: Any, collate: Any, batched: bool, size: Any, drop_last: bool) -> Any:
    """For one epoch, the function from a task, which is an index or a list of them, to a batch."""
    if isinstance(dataset, IterableDataset):
        stream = iter(BatchSampler(dataset, size, drop_last) if batched else dataset)
        return lambda _: collate(next(stream))
    many = getattr(dataset, "__getitems__", None) or (lambda task: [dataset[i] for i in task])
    return lambda task: collate(many(task) if batched else dataset[task])


@dataclass(eq=False, repr=False)
class _Epoch(Iterator[Any]):
    loader: Sized
    batches: Iterator[Any]

    def __next__(self) -> Any:
        return next(self.batches)

    def __len__(self) -> int:
        return len(self.loader)


@dataclass(eq=False, repr=False)
class DataLoader(Generic[_Batch]):
    """Iterates over batches of a dataset, which `num_workers` processes may prepare ahead."""

    dataset: Any
    batch_size: int | None = 1
    shuffle: bool | None = None
    sampler: Any = None
    batch_sampler: Any = None
    num_workers: int = 0
    collate_fn: Callable[[Any], Any] | None = None
    pin_memory: bool = False
    drop_last: bool = False
    timeout: float = 0
    worker_init_fn: Callable[[int], Any] | None = None
    multiprocessing_context: Any = None
    generator: Any = None
    prefetch_factor: int | None = None
    persistent_workers: bool = False
    pin_memory_device: str = ""
    in_order: bool = True  # False only allows another order.

    def __post_init__(self) -> None:
        own_order = (self.shuffle, self.sampler is not None, self.batch_sampler is not None)
        if sum(map(bool, own_order)) + isinstance(self.dataset, IterableDataset) > 1:
            raise ValueError("shuffle, sampler, batch_sampler and IterableDataset are exclusive")
        if self.batch_sampler is not None:
            if self.batch_size != 1 or self.drop_last:
                raise ValueError("batch_sampler excludes batch_size and drop_last")
            self.batch_size = None
        if min(self.num_workers, self.timeout, self.prefetch_factor or 0) < 0:
            raise ValueError("num_workers, timeout and prefetch_factor may not be negative")
        if self.shuffle:
            self.sampler = RandomSampler(self.dataset, generator=self.generator)
        elif self.sampler is None:
            self.sampler = SequentialSampler(self.dataset)
        if self.batch_size is not None:
            self.batch_sampler = BatchSampler(self.sampler, self.batch_size, self.drop_last)
        if self.collate_fn is None:
            self.collate_fn = default_convert if self.batch_sampler is None else default_collate
        self._workers: Any = None

    def __setattr__(self, name: str, value: Any) -> None:
        if name in (
            "batch_size",
            "batch_sampler",
            "sampler",
            "drop_last",
            "dataset",
        ) and "_workers" in vars(self):
            raise ValueError(f"a DataLoader's {name} cannot change; make another loader")
        super().__setattr__(name, value)

    def __len__(self) -> int:
        return len(self.sampler if self.batch_sampler is None else self.batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        batched = self.batch_sampler is not None
        tasks = self.batch_sampler if batched else self.sampler
        tasks = itertools.count() if isinstance(self.dataset, IterableDataset) else iter(tasks)
        recipe = (self.dataset, self.collate_fn, batched, self.batch_size, self.drop_last)
        seed = int(tandem.randint(2**62, (), generator=self.generator))
        if not self.num_workers:
            return _Epoch(self, map(_fetcher(*recipe), tasks))
        from tandem.utils.data._workers import Workers

        running = self._workers and self._workers.stop.still_active()
        workers = self._workers if running else Workers(self, recipe, seed)
        self._workers = workers if self.persistent_workers else None
        return _Epoch(self, workers.start_epoch(tasks))
