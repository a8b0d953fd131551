"""Initialisers, as in torch.nn.init. Each overwrites a tensor, outside autograd, and returns it."""

from tandem import _C, Tensor
from tandem._missing import missing_from

calculate_gain, eye_, orthogonal_ = _C._calculate_gain, _C._eye_, _C._orthogonal_
constant_, zeros_, ones_ = _C._constant_, _C._zeros_, _C._ones_
uniform_, normal_, trunc_normal_ = _C._uniform_, _C._normal_, _C._trunc_normal_
xavier_uniform_, xavier_normal_ = _C._xavier_uniform_, _C._xavier_normal_
kaiming_uniform_, kaiming_normal_ = _C._kaiming_uniform_, _C._kaiming_normal_
# The older names, which PyTorch still has.
constant, uniform, normal, orthogonal = constant_, uniform_, normal_, orthogonal_
xavier_uniform, xavier_normal = xavier_uniform_, xavier_normal_
kaiming_uniform, kaiming_normal = kaiming_uniform_, kaiming_normal_

__getattr__ = missing_from(__name__)


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    return tensor[0].numel(), tensor[:, 0].numel()
