"""Optimizers and learning-rate schedules, as in torch.optim."""

from tandem._missing import missing_from
from tandem.optim import lr_scheduler as lr_scheduler
from tandem.optim._algorithms import *  # noqa: F403
from tandem.optim.optimizer import Optimizer as Optimizer

__getattr__ = missing_from(__name__)
