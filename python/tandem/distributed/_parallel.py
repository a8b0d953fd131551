"""The wrapper that averages a module's gradients. Programs find it in `nn.parallel`."""

import contextlib
from collections.abc import Iterator
from typing import Any

import tandem
from tandem import _C
from tandem._missing import unsupported
from tandem.distributed._collectives import _broadcast_all
from tandem.distributed.distributed_c10d import _world
from tandem.nn.modules.module import Module


def _moved(x: Any, device: Any) -> Any:
    if isinstance(x, dict):
        return type(x)({key: _moved(value, device) for key, value in x.items()})
    if isinstance(x, list | tuple):
        return getattr(type(x), "_make", type(x))(_moved(item, device) for item in x)
    return x.to(device) if tandem.is_tensor(x) else x


class DistributedDataParallel(Module):
    """Calls `module`. The next backward pass then averages its gradients over the ranks.

    Parameters may go unused, whatever `find_unused_parameters` says.
    """

    def __init__(self, module: Any, device_ids: Any = None, output_device: Any = None, dim: int = 0,
                 broadcast_buffers: bool = True, init_sync: bool = True, process_group: Any = None,
                 bucket_cap_mb: float | None = None, find_unused_parameters: bool = False,
                 check_reduction: bool = False, gradient_as_bucket_view: bool = False,
                 static_graph: bool = False):  # fmt: skip
        super().__init__()
        if not any(p.requires_grad for p in module.parameters()):
            raise RuntimeError("DistributedDataParallel needs a parameter that requires grad")
        if len(device_ids or ()) > 1:
            raise ValueError(f"device_ids may name one device, but is {device_ids}")
        self.module, self.process_group = module, _world(process_group)
        self.device, self.dim = next(module.parameters()).device, dim
        self.device_ids, self.output_device = device_ids or None, output_device
        self.broadcast_buffers, self.find_unused_parameters = (
            broadcast_buffers,
            find_unused_parameters,
        )
        self.bucket_bytes_cap = max(int((bucket_cap_mb or 25) * 2**20), 1)
        self.require_backward_grad_sync = self.require_forward_param_sync = True
        self._gradient_dtype = self._averager = None
        if init_sync:
            _broadcast_all([*self._shared(module.named_parameters()), *self._shared_buffers()], 0)

    def _shared(self, named: Any) -> list[Any]:
        own = getattr(self.module, "_ddp_params_and_buffers_to_ignore", ())
        return [x for name, x in named if name not in own]

    def _shared_buffers(self) -> list[Any]:
        return self._shared(self.module.named_buffers()) if self.broadcast_buffers else []

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_averager": None}

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if self.require_forward_param_sync:
            _broadcast_all(self._shared_buffers(), 0)
        if self.device_ids and self.device.type != "cpu":
            args, kwargs = _moved((args, kwargs), self.device)
        result = self.module(*args, **kwargs)
        averages = tandem.is_grad_enabled() and self.require_backward_grad_sync
        self.require_forward_param_sync = averages
        if averages and self.process_group.size() > 1:
            parameters = self._shared(self.module.named_parameters())
            self._averager = _C._average_in_next_pass(
                parameters, self.bucket_bytes_cap, self._gradient_dtype
            )
        return result

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """The backward passes of calls in this block only accumulate, on each rank alone."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def register_comm_hook(self, state: Any, hook: Any) -> None:
        """Takes one of `default_hooks`, which chooses the type that gradients travel in."""
        _world(state)
        self._gradient_dtype = (
            hook.dtype if hasattr(hook, "dtype") else unsupported("your own hooks")
        )
