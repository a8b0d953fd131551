"""Modules, layers and losses, as in torch.nn."""

from tandem._missing import missing_from
from tandem.nn import functional as functional
from tandem.nn import init as init
from tandem.nn import utils as utils
from tandem.nn.modules import *  # noqa: F403
from tandem.nn.parallel import DataParallel as DataParallel
from tandem.nn.parameter import Buffer as Buffer
from tandem.nn.parameter import Parameter as Parameter

__getattr__ = missing_from(__name__)
