"""The wrappers of a model for several devices or ranks."""

import sys
from typing import Any

import tandem
from tandem._missing import missing_from, unsupported
from tandem.distributed._parallel import DistributedDataParallel as DistributedDataParallel
from tandem.nn.modules.module import Module

for _file in ("data_parallel", "distributed"):  # As imports and pickles name them.
    sys.modules[f"{__name__}.{_file}"] = globals()[_file] = sys.modules[__name__]
__getattr__ = missing_from(__name__)


class DataParallel(Module):
    """Calls `module`, and prefixes its keys with "module.". It works on one GPU or none."""

    def __init__(self, module: Any, device_ids: Any = None, output_device: Any = None,
                 dim: int = 0):  # fmt: skip
        super().__init__()
        gpus = range(tandem.cuda.device_count())
        self.dim, self.device_ids = dim, list(gpus and (device_ids or gpus))
        if len(self.device_ids) > 1 or (gpus and output_device not in (None, *self.device_ids)):
            unsupported("nn.DataParallel on several GPUs")
        self.module = module.cuda(*self.device_ids) if gpus else module

    def _moved(self, x: Any) -> Any:
        return x.cuda(*self.device_ids) if self.device_ids and tandem.is_tensor(x) else x

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*map(self._moved, args), **{k: self._moved(kwargs[k]) for k in kwargs})
