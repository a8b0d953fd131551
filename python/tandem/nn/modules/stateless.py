"""The layers and losses that are one call of a function, and have no parameters."""

from typing import Any

import tandem
from tandem.nn import functional as F
from tandem.nn.modules.utils import Layer, _ntuple, layer

Identity = layer("linear.Identity", lambda x: x, "*_, **__", __doc__="Returns its input.")
Sigmoid = layer("activation.Sigmoid", F.sigmoid)
Tanh = layer("activation.Tanh", F.tanh)
LogSigmoid = layer("activation.LogSigmoid", F.logsigmoid)
Softsign = layer("activation.Softsign", F.softsign)
ReLU = layer("activation.ReLU", F.relu, "inplace=False")
SELU = layer("activation.SELU", F.selu, "inplace=False")
SiLU = layer("activation.SiLU", F.silu, "inplace=False")
Mish = layer("activation.Mish", F.mish, "inplace=False")
Hardsigmoid = layer("activation.Hardsigmoid", F.hardsigmoid, "inplace=False")
Hardswish = layer("activation.Hardswish", F.hardswish, "inplace=False")
ELU = layer("activation.ELU", F.elu, "alpha=1.0, inplace=False")
CELU = layer("activation.CELU", F.celu, "alpha=1.0, inplace=False")
LeakyReLU = layer("activation.LeakyReLU", F.leaky_relu, "negative_slope=0.01, inplace=False")
Hardtanh = layer("activation.Hardtanh", F.hardtanh, "min_val=-1.0, max_val=1.0, inplace=False")
Threshold = layer("activation.Threshold", F.threshold, "threshold, value, inplace=False")
Softplus = layer("activation.Softplus", F.softplus, "beta=1.0, threshold=20.0")
GELU = layer("activation.GELU", F.gelu, "approximate='none'")
GLU = layer("activation.GLU", F.glu, "dim=-1")
Softmax = layer("activation.Softmax", F.softmax, "dim=None")
LogSoftmax = layer("activation.LogSoftmax", F.log_softmax, "dim=None")
_SIX = "inplace=False, *, min_val=0.0, max_val=6.0"
ReLU6 = layer("activation.ReLU6", F.hardtanh, _SIX, Hardtanh, _shown="inplace")

_SIZE, _WINDOW = "size=None, scale_factor=None", "kernel_size, dilation=1, padding=0, stride=1"
_RESIZE = _SIZE + ", mode={!r}, align_corners={}, recompute_scale_factor=None"
_NEAREST, _BILINEAR = _RESIZE.format("nearest", None), _RESIZE.format("bilinear", True)
Upsample = layer("upsampling.Upsample", F.interpolate, _NEAREST, _shown="size? scale_factor? mode")
UpsamplingNearest2d = layer("upsampling.UpsamplingNearest2d", F.interpolate, _NEAREST, Upsample)
UpsamplingBilinear2d = layer("upsampling.UpsamplingBilinear2d", F.interpolate, _BILINEAR, Upsample)
PixelShuffle = layer("pixelshuffle.PixelShuffle", F.pixel_shuffle, "upscale_factor")
PixelUnshuffle = layer("pixelshuffle.PixelUnshuffle", F.pixel_unshuffle, "downscale_factor")
Unfold = layer("fold.Unfold", F.unfold, _WINDOW)
Fold = layer("fold.Fold", F.fold, f"output_size, {_WINDOW}")
Flatten = layer("flatten.Flatten", tandem.flatten, "start_dim=1, end_dim=-1")
_SIZES = "self.dim, self.unflattened_size"
Unflatten = layer("flatten.Unflatten", tandem.unflatten, "dim, unflattened_size", _passed=_SIZES)
_COSINE, _DISTANCE = "dim=1, eps=1e-8", "p=2.0, eps=1e-6, keepdim=False"
_TWO: Any = {"_inputs": "x1, x2", "_shown": ""}
CosineSimilarity = layer("distance.CosineSimilarity", F.cosine_similarity, _COSINE, **_TWO)
PairwiseDistance = layer("distance.PairwiseDistance", F.pairwise_distance, _DISTANCE, **_TWO)
PairwiseDistance.p = property(lambda self: self.norm, lambda self, p: setattr(self, "norm", p))


class _DropoutNd(Layer):
    _passed = "self.p, self.training, self.inplace"

    def extra_repr(self) -> str:
        return f"p={self.p}, inplace={self.inplace}"


class _WindowNd(Layer):
    def _keep(self, arguments: dict[str, Any], **shapes: Any) -> None:
        super()._keep(arguments)
        if "stride" in arguments:
            self.stride = arguments["stride"] or self.kernel_size
        else:
            self.padding = _ntuple(2 * self._dims, arguments["padding"])
            self.value = arguments.get("value", 0.0)


def _family(path: str, function: str, *args: Any, **members: Any) -> list[Any]:
    """The layers for one, two and three dimensions. `function` has {} for that number."""
    functions = {n: getattr(F, function.format(n)) for n in (1, 2, 3)}
    return [layer(f"{path}{n}d", f, *args, _dims=n, **members) for n, f in functions.items()]


def _pads(name: str, mode: str, takes: str = "padding") -> list[Any]:
    passed = f"self.padding, '{mode}'" + ", self.value" * (mode == "constant")
    shown = None if "value" in takes else ":padding"
    return _family(f"padding.{name}Pad", "pad", takes, _WindowNd, _passed=passed, _shown=shown)


def _pools(kind: str, takes: str, shown: str) -> list[Any]:
    takes = f"kernel_size, stride=None, padding=0, {takes}"
    shown = f"kernel_size stride padding {shown}"
    return _family(f"pooling.{kind}Pool", kind.lower() + "_pool{}d", takes, _WindowNd, _shown=shown)


def _adaptive(kind: str, takes: str) -> list[Any]:
    return _family(f"pooling.Adaptive{kind}Pool", f"adaptive_{kind.lower()}_pool{{}}d", takes)


_P, _INDICES = "p=0.5, inplace=False", "return_indices=False"
_MAX = f"dilation=1, {_INDICES}, ceil_mode=False"
_AVG = "ceil_mode=False, count_include_pad=True, divisor_override=None"
Dropout = layer("dropout.Dropout", F.dropout, _P, _DropoutNd)
Dropout1d, Dropout2d, Dropout3d = _family("dropout.Dropout", "dropout{}d", _P, _DropoutNd)
MaxPool1d, MaxPool2d, MaxPool3d = _pools("Max", _MAX, "dilation ceil_mode")
AvgPool1d, AvgPool2d, AvgPool3d = _pools("Avg", _AVG, "")
AvgPool1d.divisor_override = None  # PyTorch's pickles of it have none.
_OUT = "output_size"
AdaptiveAvgPool1d, AdaptiveAvgPool2d, AdaptiveAvgPool3d = _adaptive("Avg", _OUT)
AdaptiveMaxPool1d, AdaptiveMaxPool2d, AdaptiveMaxPool3d = _adaptive("Max", f"{_OUT}, {_INDICES}")
ZeroPad1d, ZeroPad2d, ZeroPad3d = _pads("Zero", "constant")
ConstantPad1d, ConstantPad2d, ConstantPad3d = _pads("Constant", "constant", "padding, value")
ReflectionPad1d, ReflectionPad2d, ReflectionPad3d = _pads("Reflection", "reflect")
ReplicationPad1d, ReplicationPad2d, ReplicationPad3d = _pads("Replication", "replicate")
CircularPad1d, CircularPad2d, CircularPad3d = _pads("Circular", "circular")


class _Loss(Layer):
    _shown = ""

    def __init__(self, size_average: Any = None, reduce: Any = None, reduction: str = "mean"):
        self._keep(locals())

    def _keep(self, arguments: dict[str, Any], **shapes: Any) -> None:
        older, weights = ("size_average", "reduce"), ("weight", "pos_weight")
        super()._keep({key: x for key, x in arguments.items() if key not in older + weights})
        average, reduce = map(arguments.get, older)
        if average is not None or reduce is not None:
            self.reduction = "none" if reduce == 0 else "sum" if average == 0 else "mean"
        for name in filter(arguments.__contains__, weights):
            self.register_buffer(name, arguments[name])


def _loss(name: str, function: Any, parameters: str = "{}", inputs: str = "input, target") -> Any:
    """In `parameters`, {} stands for those that choose the reduction."""
    parameters = parameters.format("size_average=None, reduce=None, reduction='mean'")
    return layer(f"loss.{name}", function, parameters, _Loss, _inputs=inputs)


_CLASSES = "weight=None, size_average=None, ignore_index=-100, reduce=None, reduction='mean'"
_PAIRS, _LOGITS = ("margin=0.0, {}", "input1, input2, target"), "weight=None, {}, pos_weight=None"
_TRIPLETS = "margin=1.0, p=2.0, eps=1e-6, swap=False, {}", "anchor, positive, negative"
_GAUSSIAN = "*, full=False, eps=1e-6, reduction='mean'", "input, target, var"
_WeightedLoss = _loss("_WeightedLoss", _Loss.forward, "weight=None, {}")
L1Loss, MSELoss = _loss("L1Loss", F.l1_loss), _loss("MSELoss", F.mse_loss)
SmoothL1Loss = _loss("SmoothL1Loss", F.smooth_l1_loss, "{}, beta=1.0")
HuberLoss = _loss("HuberLoss", F.huber_loss, "reduction='mean', delta=1.0")
KLDivLoss = _loss("KLDivLoss", F.kl_div, "{}, log_target=False")
NLLLoss = _loss("NLLLoss", F.nll_loss, _CLASSES)
CrossEntropyLoss = _loss("CrossEntropyLoss", F.cross_entropy, _CLASSES + ", label_smoothing=0.0")
BCELoss = _loss("BCELoss", F.binary_cross_entropy, "weight=None, {}")
BCEWithLogitsLoss = _loss("BCEWithLogitsLoss", F.binary_cross_entropy_with_logits, _LOGITS)
SoftMarginLoss = _loss("SoftMarginLoss", F.soft_margin_loss)
HingeEmbeddingLoss = _loss("HingeEmbeddingLoss", F.hinge_embedding_loss, "margin=1.0, {}")
MarginRankingLoss = _loss("MarginRankingLoss", F.margin_ranking_loss, *_PAIRS)
CosineEmbeddingLoss = _loss("CosineEmbeddingLoss", F.cosine_embedding_loss, *_PAIRS)
TripletMarginLoss = _loss("TripletMarginLoss", F.triplet_margin_loss, *_TRIPLETS)
GaussianNLLLoss = _loss("GaussianNLLLoss", F.gaussian_nll_loss, *_GAUSSIAN)
