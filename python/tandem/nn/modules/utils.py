"""What the layers are written with."""

import re
from collections.abc import Iterable
from functools import partial
from typing import Any

import tandem
from tandem.nn.modules.module import Module
from tandem.nn.parameter import Parameter


def _ntuple(count: int, x: Any) -> tuple[Any, ...]:
    return tuple(x) if isinstance(x, Iterable) else (x,) * count


_single, _pair, _triple, _quadruple = (partial(_ntuple, count) for count in (1, 2, 3, 4))


class Layer(Module):
    """A built-in layer. `file` is the one under nn.modules where PyTorch has the class."""

    _shown: Any = None  # What repr() shows: "a" as a=1, ":a" as 1, and "a?" only if it is set.
    _inputs, _passed = "input", ""  # For layer(): forward's parameters, and what else it passes.

    def __init_subclass__(cls, file: str = "", **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.__module__ = f"{__package__}.{file}" if file else cls.__module__

    def _keep(self, arguments: dict[str, Any], **shapes: Any) -> None:
        """Makes attributes of a constructor's locals, and a parameter of each shape or tensor."""
        super().__init__()
        for name, value in arguments.items():
            if name[0] != "_" and name not in ("self", "device", "dtype", *shapes):
                setattr(self, name, value)
        if shapes:  # One that is False leaves None in the parameter's place.
            like = tandem.empty(0, device=arguments["device"], dtype=arguments["dtype"])
            for name, x in shapes.items():
                x = x.to(like) if isinstance(x, tandem.Tensor) else like.new_zeros(x) if x else None
                self.register_parameter(name, None if x is None else Parameter(x))
            (getattr(self, "reset_parameters", None) or self._reset_parameters)()

    def extra_repr(self) -> str:
        values = {"bias": self._parameters.get("bias") is not None, **vars(self)}
        shown = (self._shown or "").replace("inplace", "inplace?").split()
        unset = [x for x in shown if "?" in x and any(values[x[:-1]] is y for y in (None, False))]
        names = [x.rstrip("?") for x in shown if x not in unset]
        return ", ".join(f"{values[x[1:]]}" if ":" in x else f"{x}={values[x]!r}" for x in names)


def variant(path: str, base: Any, function: Any, **members: Any) -> Any:
    """Makes a subclass of `base` whose `_function` is `function`. `path` is "file.Name"."""
    members = {
        "_function": staticmethod(function),
        "__doc__": f"See {function.__name__}.",
    } | members
    return type(path.split(".")[1], (base,), members, file=path.split(".")[0])


def layer(path: str, function: Any, parameters: str = "", base: Any = Layer, **members: Any) -> Any:
    """A variant() whose constructor takes `parameters`, and whose forward is one call."""
    names = re.findall(r"(?:^|, )(\w+)", parameters)
    made = variant(path, base, function, **members)
    made._shown = " ".join(names) if made._shown is None else made._shown
    passed = ", ".join(f"{x}=self.{x}" for x in names if x not in ("size_average", "reduce"))
    # As in namedtuple, compiling gives the methods real signatures, and the speed of written ones.
    code = f"def __init__(self, {parameters}): self._keep(locals())\n"
    code += f"def forward(self, {made._inputs}): return f({made._inputs}, {made._passed or passed})"
    exec(code, scope := {"f": function})
    made.__init__, made.forward = scope["__init__"], scope["forward"]
    return made
