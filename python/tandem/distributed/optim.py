"""An optimizer whose state is shared out among the ranks."""

from collections.abc import Callable
from typing import Any

from tandem import Tensor
from tandem._missing import missing_from, unsupported
from tandem.distributed._collectives import _broadcast_all, gather_object
from tandem.distributed.distributed_c10d import _world
from tandem.optim.optimizer import Optimizer, Options, ParamsT

__getattr__ = missing_from(__name__)


def _options(group: Options) -> Options:
    return {key: value for key, value in group.items() if key not in ("params", "param_names")}


class ZeroRedundancyOptimizer(Optimizer):
    """Each parameter has one rank, which keeps its state in `optim`, updates it and sends it out.

    As in PyTorch, parameters are not cut, so `optimizer_class` may be any.
    """

    def __init__(self, params: ParamsT, optimizer_class: Any, process_group: Any = None,
                 parameters_as_bucket_view: bool = False, overlap_with_ddp: bool = False,
                 **defaults: Any) -> None:  # fmt: skip
        if overlap_with_ddp:
            unsupported("overlap_with_ddp=True")
        self.rank, self.world_size = _world(process_group).rank(), _world().size()
        self._owners: dict[Tensor, int] = {}
        self._loads = [0] * self.world_size
        self._make, self._consolidated = optimizer_class, list[Any]()
        super().__init__(params, defaults)
        self.defaults = self.optim.defaults

    def add_param_group(self, param_group: Options) -> None:
        super().add_param_group(param_group)
        for p in sorted(param_group["params"], key=lambda p: -p.numel()):
            owner = self._owners.setdefault(p, self._loads.index(min(self._loads)))
            self._loads[owner] += p.numel()
        own = [p for p in param_group["params"] if self._owners[p] == self.rank]
        if len(self.param_groups) == 1:
            self.optim = self._make([_options(param_group) | {"params": own}], **self.defaults)
        else:
            self.optim.add_param_group(_options(param_group) | {"params": own})
        param_group.update(_options(self.optim.param_groups[-1]))

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        for group, own in zip(self.param_groups, self.optim.param_groups, strict=True):
            own.update(_options(group))
        loss = self.optim.step() if closure is None else self.optim.step(closure)
        for group, own in zip(self.param_groups, self.optim.param_groups, strict=True):
            group.update(_options(own))
        for rank in range(self.world_size):
            _broadcast_all([p for p, owner in self._owners.items() if owner == rank], rank)
        self._consolidated = []
        return loss

    def consolidate_state_dict(self, to: int = 0) -> None:
        """Sends all state to the rank `to`, for its `state_dict`. All ranks call this."""
        self.state = self.optim.state
        own, parts = super().state_dict()["state"], [None] * self.world_size
        self.state = type(self.state)(dict)
        on_cpu = {
            number: {k: v.cpu() if isinstance(v, Tensor) else v for k, v in state.items()}
            for number, state in own.items()
        }
        gather_object(on_cpu, parts, to)
        self._consolidated = parts if to == self.rank else []

    def state_dict(self) -> Options:
        """That of a plain `optimizer_class`, which opens on any number of ranks."""
        if not self._consolidated:
            raise RuntimeError(f"call consolidate_state_dict(to={self.rank}) on all ranks first")
        state = sorted(item for part in self._consolidated for item in part.items())
        return super().state_dict() | {"state": dict(state)}

    def load_state_dict(self, state_dict: Options) -> None:
        super().load_state_dict(state_dict | {"state": {}})
        groups = []
        for saved, group in zip(state_dict["param_groups"], self.param_groups, strict=True):
            pairs = zip(saved["params"], group["params"], strict=True)
            own = [number for number, p in pairs if self._owners[p] == self.rank]
            groups.append(_options(saved) | {"params": own})
        numbers = {number for group in groups for number in group["params"]}
        state = {key: value for key, value in state_dict["state"].items() if key in numbers}
        self.optim.load_state_dict({"state": state, "param_groups": groups})
        self._consolidated = []
