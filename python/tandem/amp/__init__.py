"""Mixed precision."""

from tandem._missing import missing_from
from tandem.amp.autocast_mode import autocast as autocast

__getattr__ = missing_from(__name__)
