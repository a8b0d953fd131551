"""The sampler that gives each rank its part of a dataset."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import tandem
from tandem._missing import missing_from
from tandem.utils.data.sampler import Sampler

__getattr__ = missing_from(__name__)


@dataclass(eq=False)
class DistributedSampler(Sampler[int]):
    """Every `num_replicas`th index. Some repeat, or with `drop_last` are left out, to make it even.

    Call `set_epoch` before each epoch, or else all have the same order.
    """

    dataset: Any
    num_replicas: Any = None
    rank: Any = None
    shuffle: bool = True
    seed: int = 0
    drop_last: bool = False

    def __post_init__(self) -> None:
        if self.num_replicas is None:
            self.num_replicas = tandem.distributed.get_world_size()
        if self.rank is None:
            self.rank = tandem.distributed.get_rank()
        if not 0 <= self.rank < self.num_replicas:
            raise ValueError(f"rank {self.rank} is out of range for {self.num_replicas} replicas")
        whole, rest = divmod(len(self.dataset), self.num_replicas)
        self.num_samples: int = whole + (rest > 0 and not self.drop_last)
        self.epoch, self.total_size = 0, self.num_samples * self.num_replicas

    def __class_getitem__(cls, item: Any) -> Any:
        return cls

    def __iter__(self) -> Iterator[int]:
        order: Any = range(len(self.dataset))
        if self.shuffle:
            generator = tandem.Generator().manual_seed(self.seed + self.epoch)
            order = tandem.randperm(len(order), generator=generator, device="cpu").tolist()
        return islice(cycle(order), self.rank, self.total_size, self.num_replicas)

    def __len__(self) -> int:
        return self.num_samples

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order of the next epoch, which is the same on all ranks."""
        self.epoch = epoch
