"""Probability distributions, as in torch.distributions."""

from tandem._missing import missing_from
from tandem.distributions._compound import *  # noqa: F403
from tandem.distributions._families import *  # noqa: F403
from tandem.distributions.kl import *  # noqa: F403
from tandem.distributions.transforms import *  # noqa: F403

__getattr__ = missing_from(__name__)
