"""Layers that apply a weight: linear ones, convolutions, embeddings and PReLU."""

import math
from typing import Any

from tandem import _C, Tensor
from tandem.nn import functional as F
from tandem.nn import init as _init
from tandem.nn.functional import linear
from tandem.nn.modules.utils import Layer, _ntuple, variant
from tandem.nn.parameter import Parameter

_USUAL = {"padding": 0, "dilation": 1, "output_padding": 0, "groups": 1, "padding_mode": "zeros"}


class _Weighted(Layer):
    def reset_parameters(self) -> None:
        fan_in = getattr(self, "in1_features", None) or math.prod(self.weight.shape[1:])
        for tensor in (self.weight,) if self.bias is None else (self.weight, self.bias):
            _C._default_uniform_(tensor, fan_in)


class Linear(_Weighted, file="linear"):
    """input @ weight.T + bias."""

    _shown = "in_features out_features bias"

    def __init__(self, in_features: int, out_features: int, bias: bool = True, device: Any = None,
                 dtype: Any = None):  # fmt: skip
        self._keep(locals(), weight=(out_features, in_features), bias=bias and [out_features])

    def forward(self, input: Tensor) -> Tensor:
        own = self._parameters  # Python is slow to find a member as an attribute.
        if "weight" in own and "bias" in own:
            return linear(input, own["weight"], own["bias"])
        return linear(input, self.weight, self.bias)


class Bilinear(_Weighted, file="linear"):
    """input1 @ weight[i] @ input2 + bias[i], for each output i."""

    _shown = "in1_features in2_features out_features bias"

    def __init__(self, in1_features: int, in2_features: int, out_features: int, bias: bool = True,
                 device: Any = None, dtype: Any = None):  # fmt: skip
        _shape = out_features, in1_features, in2_features
        self._keep(locals(), weight=_shape, bias=bias and [out_features])

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return F.bilinear(input1, input2, self.weight, self.bias)


class _ConvNd(_Weighted):
    _shown = ":in_channels :out_channels kernel_size stride"

    def __init__(self, in_channels: int, out_channels: int, kernel_size: Any, stride: Any = 1,
                 padding: Any = 0, dilation: Any = 1, groups: int = 1, bias: bool = True,
                 padding_mode: str = "zeros", device: Any = None, dtype: Any = None):  # fmt: skip
        self._keep_conv({**locals(), "output_padding": 0, "transposed": False})

    def _keep_conv(self, given: dict[str, Any]) -> None:
        sizes = "kernel_size", "stride", "padding", "dilation", "output_padding"
        given |= {k: _ntuple(self._dims, given[k]) for k in sizes if not isinstance(given[k], str)}
        ins, outs, kernel = given["in_channels"], given["out_channels"], given["kernel_size"]
        outer, inner = (ins, outs) if given["transposed"] else (outs, ins)
        place = {key: given[key] for key in ("device", "dtype")}
        weight = _C._conv_weight(outer, inner, kernel, given["groups"], **place)  # Channels-last.
        self._keep(given, weight=weight, bias=given["bias"] and [outs])
        self._reversed_padding_repeated_twice = [x for x in self.padding[::-1] for _ in range(2)]

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        window = self.stride, self.padding, self.dilation
        return self._function(input, weight, bias, *window, self.groups, self.padding_mode)

    def forward(self, input: Tensor) -> Any:
        return self._conv_forward(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        odd = [k for k, x in _USUAL.items() if vars(self)[k] not in (x, (x,) * self._dims)]
        text = super().extra_repr() + "".join(f", {key}={vars(self)[key]}" for key in odd)
        return text + ", bias=False" * (self.bias is None)


class _ConvTransposeNd(_ConvNd):
    def __init__(self, in_channels: int, out_channels: int, kernel_size: Any, stride: Any = 1,
                 padding: Any = 0, output_padding: Any = 0, groups: int = 1, bias: bool = True,
                 dilation: Any = 1, padding_mode: str = "zeros", device: Any = None,
                 dtype: Any = None):  # fmt: skip
        if padding_mode != "zeros":
            raise ValueError(f"a transposed convolution has no padding_mode {padding_mode!r}")
        self._keep_conv({**locals(), "transposed": True})

    def forward(self, input: Tensor, output_size: Any = None) -> Any:
        more, n, window = self.output_padding, self._dims, (self.stride, self.padding)
        if output_size is not None:
            sizes = output_size[-n:], input.shape[-n:], self.kernel_size, *window, self.dilation
            axes = zip(*sizes, strict=True)
            more = [to - (i - 1) * s + 2 * p - d * (k - 1) - 1 for to, i, k, s, p, d in axes]
        options = *window, more, self.groups, self.dilation
        return self._function(input, self.weight, self.bias, *options)


NonDynamicallyQuantizableLinear = Linear  # MultiheadAttention's, in PyTorch's pickles.
Conv1d = variant("conv.Conv1d", _ConvNd, F.conv1d, _dims=1)
Conv2d = variant("conv.Conv2d", _ConvNd, F.conv2d, _dims=2)
Conv3d = variant("conv.Conv3d", _ConvNd, F.conv3d, _dims=3)
ConvTranspose1d = variant("conv.ConvTranspose1d", _ConvTransposeNd, F.conv_transpose1d, _dims=1)
ConvTranspose2d = variant("conv.ConvTranspose2d", _ConvTransposeNd, F.conv_transpose2d, _dims=2)


class Embedding(Layer, file="sparse"):
    """Looks up rows of `weight`. The row at `padding_idx` starts as zeros and gets no gradient."""

    _shown = ":num_embeddings :embedding_dim padding_idx?"

    def __init__(self, num_embeddings: int, embedding_dim: int, padding_idx: Any = None,
                 max_norm: Any = None, norm_type: float = 2.0, scale_grad_by_freq: bool = False,
                 sparse: bool = False, _weight: Any = None, _freeze: bool = False,
                 device: Any = None, dtype: Any = None):  # fmt: skip
        padding_idx = None if padding_idx is None else range(num_embeddings)[padding_idx]
        self._keep(locals(), weight=_weight is None and (num_embeddings, embedding_dim))
        self.weight: Any = Parameter(self.weight if _weight is None else _weight, not _freeze)

    @classmethod
    def from_pretrained(cls, embeddings: Any, freeze: bool = True, *args: Any, **kw: Any) -> Any:
        """A layer over the rows of `embeddings`. It also takes the options from padding_idx on."""
        return cls(*embeddings.shape, *args, **(kw | {"_weight": embeddings, "_freeze": freeze}))

    def reset_parameters(self) -> None:
        if self.weight is not None:  # It is None while the constructor adopts a `_weight`.
            _init.normal_(self.weight)
            if self.padding_idx is not None:
                self.weight.detach()[self.padding_idx].zero_()

    def forward(self, input: Tensor) -> Tensor:
        options = self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse
        return F.embedding(input, self.weight, self.padding_idx, *options)


class PReLU(Layer, file="activation"):
    """A leaky ReLU that learns its slope, or one for each channel."""

    _shown = "num_parameters"

    def __init__(self, num_parameters: int = 1, init: float = 0.25, device: Any = None,
                 dtype: Any = None):  # fmt: skip
        self._keep(locals(), weight=[num_parameters])

    def reset_parameters(self) -> None:
        _init.constant_(self.weight, self.init)

    def forward(self, input: Tensor) -> Tensor:
        return F.prelu(input, self.weight)
