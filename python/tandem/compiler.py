"""`compile(f)` behaves as `f` does, only faster."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import tandem._C as _C
from tandem._missing import missing_from, unsupported
from tandem.nn import Module

_OPTIONS = ("max_plans", "max_cache_bytes", "patience", "tuning")


class CompileStats(NamedTuple):
    """Totals over all calls, and over backward passes through their results."""

    calls: int
    compilations: int
    recorded_ops: int
    kernel_launches: int
    graph_breaks: int
    spliced_ops: int


class OptimizedModule(Module):
    """A compiled module. As in PyTorch, its state's keys begin with `_orig_mod.`."""

    training: Any = property(lambda self: self._orig_mod.training)

    def __init__(self, module: Module, **settings: Any) -> None:
        vars(self).update(vars(Module()), _settings=settings)
        self._modules["_orig_mod"] = module
        vars(self)["forward"] = _compile_function(module.__call__, **settings)

    def __getattr__(self, name: str) -> Any:
        if name in ("stats", "explain", "to_dot"):
            return getattr(self.forward, name)
        module = self._modules["_orig_mod"]
        return module if name == "_orig_mod" else getattr(module, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) and name != "training":
            vars(self)[name] = value
        else:
            setattr(self._orig_mod, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(OptimizedModule, **self._settings), (self._orig_mod,)


def _compile_function(function: Callable[..., Any], fullgraph: bool, **options: Any) -> Any:
    compiler = _C._compiler(**options)

    @functools.wraps(function)
    def compiled(*args: Any, **kwargs: Any) -> Any:
        nonlocal fullgraph
        result = _C._call_compiled(compiler, function, args, kwargs)
        if fullgraph and stats().graph_breaks:
            fullgraph = False
            warnings.warn(
                "fullgraph=True, but the call had a graph break; see explain()", stacklevel=2
            )
        return result

    def stats() -> CompileStats:
        return CompileStats(*_C._stats(compiler))

    explain, to_dot = (functools.partial(report, compiler) for report in (_C._explain, _C._to_dot))
    vars(compiled).update(stats=stats, explain=explain, to_dot=to_dot)
    return compiled


def compile(
    model: Callable[..., Any] | None = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str = "inductor",
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> Any:
    """Records each call of a function or a module, and runs it as a cached plan of fused kernels.

    The result has `stats()`, `explain()` and `to_dot()`. `options` may hold `max_plans`,
    `max_cache_bytes`, `patience` and `tuning`. PyTorch's own options, `mode`, `dynamic` and the
    name of a `backend` only choose how it compiles, and mean nothing here.
    """
    if not isinstance(backend, str):
        unsupported("a backend of your own")
    settings = {key: value for key, value in (options or {}).items() if key in _OPTIONS}
    settings.update(fullgraph=fullgraph, enabled=not disable)

    def wrap(target: Callable[..., Any]) -> Any:
        if not callable(target):
            raise TypeError(f"compile needs a function or a module, not {type(target).__name__}")
        wrapper: Any = OptimizedModule if isinstance(target, Module) else _compile_function
        return wrapper(target, **settings)

    return wrap if model is None else wrap(model)


def is_compiling() -> bool:
    """Always False, so that a function takes the same branches whether it is compiled or not."""
    return False


def disable(fn: Any = None, recursive: bool = True, *, reason: str | None = None) -> Any:
    """Returns `fn`: any Python runs inside a compiled call."""
    return disable if fn is None else fn


def reset() -> None:
    """Does nothing. Each compiled function has its own cache, and none goes stale."""


cudagraph_mark_step_begin = reset
allow_in_graph = disable
__getattr__ = missing_from(__name__)
