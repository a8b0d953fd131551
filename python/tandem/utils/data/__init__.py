"""Datasets, samplers and the loader."""

from tandem.utils.data.dataloader import *  # noqa: F403
from tandem.utils.data.dataset import *  # noqa: F403
from tandem.utils.data.distributed import DistributedSampler as DistributedSampler
from tandem.utils.data.sampler import *  # noqa: F403
