"""DataParallel, for programs that wrap their model in it on any machine."""

from typing import Any

import tandem
from tandem._missing import missing_from, unsupported
from tandem.nn.modules.module import Module

__getattr__ = missing_from(__name__)


class DataParallel(Module):
    """Calls `module`, and prefixes its keys with "module.". It works on one GPU or none."""

    def __init__(
        self, module: Any, device_ids: Any = None, output_device: Any = None, dim: int = 0
    ):
        super().__init__()
        gpus = range(tandem.cuda.device_count())
        self.module, self.dim, self.device_ids = module, dim, list(gpus and (device_ids or gpus))
        if len(self.device_ids) > 1 or (gpus and output_device not in (None, *self.device_ids)):
            unsupported("nn.DataParallel on several GPUs")
        if self.device_ids:
            module.cuda(self.device_ids[0])

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        def moved(x: Any) -> Any:
            return x.cuda(*self.device_ids) if self.device_ids and tandem.is_tensor(x) else x

        return self.module(*map(moved, args), **{k: moved(x) for k, x in kwargs.items()})
