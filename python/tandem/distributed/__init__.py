"""Training on several processes, as in torch.distributed. It needs the extra `distributed`.

There is one group, of all ranks. Whatever the backend's name, tensors on the CPU travel through
Open MPI and those on a GPU through NCCL.
"""

from tandem._missing import missing_from
from tandem.distributed._collectives import *  # noqa: F403
from tandem.distributed.distributed_c10d import *  # noqa: F403

__getattr__ = missing_from(__name__)
