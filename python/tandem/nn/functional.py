"""The functions behind the layers, as in torch.nn.functional. They are C++'s own."""

from tandem import _C
from tandem._C._nn import *  # noqa: F403
from tandem._missing import missing_from

for _function in filter(callable, vars(_C._nn).values()):
    _function.__module__ = __name__  # Where a pickle finds it, in PyTorch too.

upsample, relu_ = _C._nn.interpolate, _C.relu_
__getattr__ = missing_from(__name__)
