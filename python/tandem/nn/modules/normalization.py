"""Normalisation, by the statistics of a batch or of each example."""

from typing import Any

import tandem
from tandem import Tensor
from tandem.nn import functional as F
from tandem.nn.modules.utils import Layer, _single, layer, variant

_TAKES = "size, alpha=1e-4, beta=0.75, k=1.0"
LocalResponseNorm = layer("normalization.LocalResponseNorm", F.local_response_norm, _TAKES)


class _Affine(Layer):
    def _affine(self, arguments: dict[str, Any], shape: Any) -> None:
        self._keep(arguments, weight=shape, bias=arguments.get("bias") and shape)

    def reset_parameters(self) -> None:
        for name in ("weight", "bias", "running_mean", "running_var", "num_batches_tracked"):
            if (tensor := getattr(self, name, None)) is not None:
                tensor.detach().fill_(name in ("weight", "running_var"))


class LayerNorm(_Affine):
    """Gives the last dimensions a mean of 0 and a variance of 1, then scales and shifts them."""

    _shown = ":normalized_shape eps elementwise_affine bias"

    def __init__(self, normalized_shape: Any, eps: float = 1e-5, elementwise_affine: bool = True,
                 bias: bool = True, device: Any = None, dtype: Any = None):  # fmt: skip
        normalized_shape = _single(normalized_shape)
        self._affine(locals(), elementwise_affine and normalized_shape)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(_Affine):
    """Divides the last dimensions by their root mean square, then scales them."""

    _shown = ":normalized_shape eps elementwise_affine"

    def __init__(self, normalized_shape: Any, eps: Any = None, elementwise_affine: bool = True,
                 device: Any = None, dtype: Any = None):  # fmt: skip
        normalized_shape = _single(normalized_shape)
        self._keep(locals(), weight=elementwise_affine and normalized_shape)

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)


class GroupNorm(_Affine):
    """Normalises each group of channels, then scales and shifts each channel."""

    _shown = ":num_groups :num_channels eps affine bias"

    def __init__(self, num_groups: int, num_channels: int, eps: float = 1e-5, affine: bool = True,
                 device: Any = None, dtype: Any = None, *, bias: bool = True):  # fmt: skip
        self._affine(locals(), affine and [num_channels])

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class _NormBase(_Affine):
    _version, _shown = 2, ":num_features eps momentum affine bias track_running_stats"

    def __init__(self, num_features: int, eps: float = 1e-5, momentum: Any = 0.1,
                 affine: bool = True, track_running_stats: bool = True, device: Any = None,
                 dtype: Any = None, *, bias: bool = True):  # fmt: skip
        self._affine(locals(), affine and [num_features])
        mean = tandem.zeros(num_features, device=device, dtype=dtype)
        count = mean.new_zeros((), dtype=tandem.int64)
        state = {"running_mean": mean, "running_var": mean + 1, "num_batches_tracked": count}
        self._buffers.update(state if track_running_stats else dict.fromkeys(state))

    def reset_running_stats(self) -> None:
        if self.track_running_stats:
            self.running_mean.zero_(), self.running_var.fill_(1), self.num_batches_tracked.zero_()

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
        return F.batch_norm(input, mean, var, self.weight, self.bias, own, momentum or 0, self.eps)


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
