"""How the package refuses, by name, what PyTorch has and Tandem lacks."""

from collections.abc import Callable
from typing import NoReturn


def unsupported(what: str) -> NoReturn:
    """Raises for a keyword or a value that Tandem lacks."""
    raise NotImplementedError(f"Tandem does not support {what}")


def missing_from(module: str) -> Callable[[str], NoReturn]:
    """Returns a module's `__getattr__`, which says that a name is not Tandem's."""

    def refuse(name: str) -> NoReturn:
        raise AttributeError(f"Tandem does not have {module.replace('tandem', 'torch', 1)}.{name}")

    return refuse
