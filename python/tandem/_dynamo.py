"""Programs tune PyTorch's compiler here. No setting of it means anything to Tandem's."""

from types import SimpleNamespace

from tandem._missing import missing_from
from tandem.compiler import disable as disable
from tandem.compiler import reset as reset

config = SimpleNamespace()
__getattr__ = missing_from(__name__)
