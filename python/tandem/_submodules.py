"""PyTorch gives each optimizer and distribution a module, which imports and pickles name."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from tandem._missing import missing_from


def place(package: str, name: str, cls: type) -> None:
    """Makes `cls` a member of the module `package.name`, which has no file."""
    path = cls.__module__ = f"{package}.{name}"
    module = sys.modules.setdefault(path, ModuleType(path))
    vars(module).update(__spec__=ModuleSpec(path, None), __getattr__=missing_from(path))
    setattr(module, cls.__name__, cls)
    setattr(sys.modules[package], name, module)
