"""The layers. PyTorch has them in more files, which pickles name; this package stands for those."""
# ruff: noqa: F401, F403

import sys

from tandem.nn.modules.container import *
from tandem.nn.modules.module import *
from tandem.nn.modules.normalization import *
from tandem.nn.modules.normalization import _BatchNorm, _InstanceNorm, _NormBase
from tandem.nn.modules.rnn import *
from tandem.nn.modules.stateless import *
from tandem.nn.modules.stateless import _DropoutNd, _Loss, _WeightedLoss
from tandem.nn.modules.transformer import *
from tandem.nn.modules.weighted import *
from tandem.nn.modules.weighted import _ConvNd, _ConvTransposeNd

# Type checkers would take an `__all__` that they cannot evaluate for an empty one.
globals()["__all__"] = [k for k, x in vars().items() if k[0] != "_" and hasattr(x, "state_dict")]
_FILES = "activation batchnorm conv distance dropout flatten fold instancenorm linear loss padding"
for _file in f"{_FILES} pixelshuffle pooling sparse upsampling".split():
    sys.modules[f"{__name__}.{_file}"] = globals()[_file] = sys.modules[__name__]
