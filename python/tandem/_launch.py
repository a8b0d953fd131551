"""Runs a program as `python` would, with `torch` and `torchvision` resolved to Tandem."""

import importlib.util
import os
import runpy
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from multiprocessing import util
from types import ModuleType
from typing import Any

from tandem._utils import tandem_name

HUGGING_FACE = ("transformers", "peft", "accelerate", "safetensors", "huggingface_hub")


class _Aliases:
    """Finds `torch.X`, and loads it as the very module `tandem.X`."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name in HUGGING_FACE:
            importlib.import_module("tandem._huggingface")
        if (ours := tandem_name(name)) == name:
            return None
        if ours in sys.modules or importlib.util.find_spec(ours):
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        if sys._getframe(2).f_globals["__name__"] == "importlib.util":
            return None  # The caller only asks whether the module exists.
        raise ModuleNotFoundError(f"No module named {name!r}: Tandem lacks it", name=name)

    def create_module(self, spec: ModuleSpec) -> None: ...

    def exec_module(self, module: ModuleType) -> None:
        ours = sys.modules[module.__name__] = importlib.import_module(tandem_name(module.__name__))
        vars(ours).setdefault("__path__", [])  # Or Python would not ask for its submodules.


def stand_in() -> None:
    """Makes `import torch` give Tandem, here and in the workers of `multiprocessing`."""
    if "torch" in sys.modules:
        raise ImportError("torch was imported as Python started, before Tandem could stand in")
    sys.meta_path.insert(0, _Aliases())
    # Layers and optimizers take PyTorch's names, so that it can open any pickler's files.
    for package in ("torch.nn", "torch.optim"):
        for cls in vars(importlib.import_module(package)).values():
            if isinstance(cls, type) and cls.__module__.startswith(tandem_name(package)):
                cls.__module__ = cls.__module__.replace("tandem", "torch", 1)
                importlib.import_module(cls.__module__)  # Or cloudpickle would save its code.
    # Spawned workers and the fork server are new interpreters, which run `-c code`.
    spawn, home = util.spawnv_passfds, os.path.dirname(os.path.dirname(__file__))
    setup = f"import sys; sys.path.append({home!r}); import tandem._launch as t; t.stand_in(); "

    def spawn_on_tandem(path: Any, args: Any, descriptors: Any) -> int:
        starts = ("from multiprocessing.spawn ", "from multiprocessing.forkserver ")
        args = [setup + arg if any(s in str(arg) for s in starts) else arg for arg in args]
        return spawn(path, args, descriptors)

    util.spawnv_passfds = spawn_on_tandem  # type: ignore[assignment]


def main() -> None:
    """Takes the command line, and runs its program in the module `__main__`."""
    target, *args = sys.argv[1:] or [""]
    if not (args if target in ("-m", "-c") else os.path.isfile(target)):
        usage = "usage: python -m tandem (FILE | -m MODULE | -c CODE) [ARGS]"
        print(f"cannot run {target!r}" * bool(target), usage, sep="\n", file=sys.stderr)
        sys.exit(2)
    stand_in()
    (scope := vars(sys.modules["__main__"])).clear()
    scope.update(vars(ModuleType("__main__")), __builtins__=sys.modules["builtins"])
    sys.argv[:] = [target, *(args[1:] if target in ("-m", "-c") else args)]
    first = slice(0 if sys.flags.safe_path else 1)  # The working folder, if Python added it.
    try:
        if target == "-m":
            runpy._run_module_as_main(tandem_name(args[0]))  # type: ignore[attr-defined]
        elif target == "-c":
            sys.path[first] = [""][first]
            exec(args[0], scope)
        else:
            sys.path[first] = [os.path.dirname(os.path.realpath(target))][first]
            loader = SourceFileLoader("__main__", path := os.path.abspath(target))
            scope.update(__file__=path, __cached__=None, __loader__=loader)
            exec(compile(loader.get_data(path), path, "exec"), scope)
    except BaseException as error:
        # Python reports the error and sets the exit status, without the launcher's frames.
        hook, rest = sys.excepthook, error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook = lambda kind, value, _: hook(kind, value.with_traceback(rest), rest)
        raise
