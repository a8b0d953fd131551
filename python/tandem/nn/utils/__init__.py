"""Tools that work on a model's parameters, as in torch.nn.utils."""

import sys
from typing import Any

import tandem
from tandem import _C, Tensor
from tandem._missing import missing_from
from tandem.nn.utils import rnn as rnn
from tandem.nn.utils import weight_hooks as _hooks

weight_norm, remove_weight_norm = _hooks.weight_norm, _hooks.WeightNorm.remove
spectral_norm, remove_spectral_norm = _hooks.spectral_norm, _hooks.SpectralNorm.remove
# Pickles name PyTorch's two files.
sys.modules[f"{__name__}.weight_norm"] = sys.modules[f"{__name__}.spectral_norm"] = _hooks
__getattr__ = missing_from(__name__)


def _listed(tensors: Any) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _checked(norm: Tensor, must_be_finite: bool) -> Tensor:
    if must_be_finite and not norm.isfinite():
        raise RuntimeError("the norm of the gradients is non-finite")
    return norm


def clip_grad_norm_(parameters: Any, max_norm: float, norm_type: Any = 2.0,
                    error_if_nonfinite: bool = False, foreach: Any = None) -> Tensor:  # fmt: skip
    """Scales the gradients down to a joint norm of `max_norm`. Returns the norm that they had."""
    norm = _C._clip_grad_norm(_listed(parameters), float(max_norm), float(norm_type))
    return _checked(norm, error_if_nonfinite)


def get_total_norm(tensors: Any, norm_type: Any = 2.0, error_if_nonfinite: bool = False,
                   foreach: Any = None) -> Tensor:  # fmt: skip
    """The norm of all the tensors as one vector."""
    return _checked(_C._total_norm(_listed(tensors), float(norm_type)), error_if_nonfinite)


def clip_grads_with_norm_(parameters: Any, max_norm: float, total_norm: Tensor,
                          foreach: Any = None) -> None:  # fmt: skip
    """Scales the gradients as `clip_grad_norm_` would if their norm were `total_norm`."""
    _C._clip_with_norm(_listed(parameters), float(max_norm), total_norm)


clip_grad_norm = clip_grad_norm_  # Its older name.


def clip_grad_value_(parameters: Any, clip_value: float, foreach: Any = None) -> None:
    """Clamps each gradient to within `clip_value` of zero."""
    _C._clip_grad_value(_listed(parameters), float(clip_value))


def parameters_to_vector(parameters: Any) -> Tensor:
    """All of the parameters' elements, in one vector."""
    return tandem.cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Any) -> None:
    """Makes the parameters consecutive parts of `vec`."""
    end = 0
    for parameter in parameters:
        parameter.data = vec[end : (end := end + parameter.numel())].view_as(parameter).data
