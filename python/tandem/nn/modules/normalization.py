"""Normalisation, by the statistics of a batch or of each example."""

from typing import Any

import tandem
from tandem import Tensor
from tandem.nn import functional as F
from tandem.nn.modules.utils import Layer, _single, layer, variant


class _Affine(Layer):
    def _keep(self, arguments: dict[str, Any], **shapes: Any) -> None:
        given = dict(arguments)
        shape: Any = [given.get("num_channels", given.get("num_features"))]
        if "normalized_shape" in given:
            shape = given["normalized_shape"] = _single(given["normalized_shape"])
        shape = given.get("affine", given.get("elementwise_affine")) and shape
        shapes = {"bias": given["bias"] and shape} if "bias" in given else {}
        super()._keep(given, weight=shape, **shapes)

    def reset_running_stats(self) -> None:
        for name in ("running_mean", "running_var", "num_batches_tracked"):
            if (buffer := getattr(self, name, None)) is not None:
                buffer.fill_(name == "running_var")

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        for name in ("weight", "bias"):
            if (parameter := getattr(self, name, None)) is not None:
                parameter.detach().fill_(name == "weight")


def _norm(name: str, function: Any, takes: str, shown: str) -> Any:
    bias = "self.bias, " * ("bias" in takes)
    passed = f"self.{takes.partition(',')[0]}, self.weight, {bias}self.eps"
    return layer(f"normalization.{name}", function, takes, _Affine, _passed=passed, _shown=shown)


_LAST = "normalized_shape, eps={}, elementwise_affine=True, {}device=None, dtype=None"
_GROUPS = "num_groups, num_channels, eps=1e-5, affine=True, device=None, dtype=None, *, bias=True"
_SHOWN, _LOCAL = ":normalized_shape eps elementwise_affine", "size, alpha=1e-4, beta=0.75, k=1.0"
LayerNorm = _norm("LayerNorm", F.layer_norm, _LAST.format(1e-5, "bias=True, "), _SHOWN + " bias")
RMSNorm = _norm("RMSNorm", F.rms_norm, _LAST.format(None, ""), _SHOWN)
GroupNorm = _norm("GroupNorm", F.group_norm, _GROUPS, ":num_groups :num_channels eps affine bias")
LocalResponseNorm = layer("normalization.LocalResponseNorm", F.local_response_norm, _LOCAL)


class _NormBase(_Affine):
    _version, _shown = 2, ":num_features eps momentum affine bias track_running_stats"

    def __init__(self, num_features: int, eps: float = 1e-5, momentum: Any = 0.1,
                 affine: bool = True, track_running_stats: bool = True, device: Any = None,
                 dtype: Any = None, *, bias: bool = True):  # fmt: skip
        self._keep(locals())
        mean = tandem.zeros(num_features, device=device, dtype=dtype)
        count = mean.new_zeros((), dtype=tandem.int64)
        state = {"running_mean": mean, "running_var": mean + 1, "num_batches_tracked": count}
        self._buffers.update(state if track_running_stats else dict.fromkeys(state))

    def _check_input_dim(self, input: Tensor) -> None:
        if input.dim() not in self._ranks:
            raise ValueError(f"expected {self._ranks} dimensions, but the input is {input.shape}")

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *more: Any) -> None:
        if more[0].get("version", 1) < 2 and self.track_running_stats:  # Older files have no count.
            state_dict.setdefault(prefix + "num_batches_tracked", self.num_batches_tracked)
        super()._load_from_state_dict(state_dict, prefix, *more)


class _BatchNorm(_NormBase):
    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        mean, var, momentum = self.running_mean, self.running_var, self.momentum
        if self.training and not self.track_running_stats:
            mean = var = None
        elif self.training and (count := self.num_batches_tracked) is not None:
            count.add_(1)
            momentum = 1 / count.item() if momentum is None else momentum
        own = self.training or mean is None
        normalize: Any = self._normalizer()
        return normalize(input, mean, var, self.weight, self.bias, own, momentum or 0, self.eps)

    def _normalizer(self) -> Any:
        return F.batch_norm


class SyncBatchNorm(_BatchNorm, file="batchnorm"):
    """A batch norm that, in training, takes its statistics over all ranks' batches."""

    _ranks = range(2, 11)

    def __init__(self, num_features: int, eps: float = 1e-5, momentum: Any = 0.1,
                 affine: bool = True, track_running_stats: bool = True, process_group: Any = None,
                 *args: Any, **kwargs: Any):  # fmt: skip
        super().__init__(num_features, eps, momentum, affine, track_running_stats, *args, **kwargs)
        self.process_group = process_group

    def _normalizer(self) -> Any:
        shares = self.training and tandem.distributed.is_initialized()
        return tandem._C._sync_batch_norm if shares else F.batch_norm

    @classmethod
    def convert_sync_batchnorm(cls, module: Any, process_group: Any = None) -> Any:
        """Returns `module` with a SyncBatchNorm, of the same tensors, for each batch norm."""
        result = module
        if isinstance(module, _BatchNorm):
            options = module.eps, module.momentum, module.affine, module.track_running_stats
            result = cls(module.num_features, *options, process_group).train(module.training)
            result._parameters.update(module._parameters)
            result._buffers.update(module._buffers)
        for name, child in module.named_children():
            result.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return result


class _InstanceNorm(_NormBase):
    def __init__(self, num_features: int, eps: float = 1e-5, momentum: Any = 0.1,
                 affine: bool = False, track_running_stats: bool = False, *args: Any,
                 **kwargs: Any):  # fmt: skip
        super().__init__(num_features, eps, momentum, affine, track_running_stats, *args, **kwargs)

    def forward(self, input: Tensor) -> Tensor:
        if input.dim() == self._ranks[0] - 1:
            return _InstanceNorm.forward(self, input.unsqueeze(0)).squeeze(0)
        self._check_input_dim(input)
        state = self.running_mean, self.running_var, self.weight, self.bias
        own = self.training or not self.track_running_stats
        return F.instance_norm(input, *state, own, self.momentum or 0, self.eps)


BatchNorm1d = variant("batchnorm.BatchNorm1d", _BatchNorm, F.batch_norm, _ranks=[2, 3])
BatchNorm2d = variant("batchnorm.BatchNorm2d", _BatchNorm, F.batch_norm, _ranks=[4])
BatchNorm3d = variant("batchnorm.BatchNorm3d", _BatchNorm, F.batch_norm, _ranks=[5])
InstanceNorm1d = variant("instancenorm.InstanceNorm1d", _InstanceNorm, F.instance_norm, _ranks=[3])
InstanceNorm2d = variant("instancenorm.InstanceNorm2d", _InstanceNorm, F.instance_norm, _ranks=[4])
InstanceNorm3d = variant("instancenorm.InstanceNorm3d", _InstanceNorm, F.instance_norm, _ranks=[5])
