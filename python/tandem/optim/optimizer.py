"""What all optimizers share: groups of parameters with their options, and state."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from tandem import Tensor

Options = dict[str, Any]
ParamsT = Iterable[Tensor] | Iterable[Options] | Iterable[tuple[str, Tensor]]
required: Any = ...  # The default of an option that has none.


def _bind(owner: object, defaults: Options, args: tuple[Any, ...], kwargs: Options) -> Options:
    """Matches a call's arguments to `defaults`, which lists the parameters in order."""
    given = dict(zip(defaults, args, strict=False))
    wrong = [*args[len(given) :], *(key for key in kwargs if key in given or key not in defaults)]
    bound = defaults | given | kwargs
    if wrong := wrong or [key for key, value in bound.items() if value is required]:
        raise TypeError(f"{type(owner).__name__}() lacks or cannot take the arguments {wrong}")
    return bound


class Optimizer:
    """The base of optimizers. A subclass passes its options as `defaults`, and defines `step`."""

    _fit_tensor: Any = staticmethod(lambda loaded, p: loaded.to(p))

    def __init__(self, params: ParamsT, defaults: Options) -> None:
        if isinstance(params, Tensor):
            raise TypeError("an optimizer takes an iterable of tensors or dicts, not one tensor")
        self.defaults = defaults
        self.state: defaultdict[Any, Any] = defaultdict(dict)
        self.param_groups: list[Options] = []
        if not (given := list[Any](params)):
            raise ValueError("optimizer got an empty parameter list")
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def __getstate__(self) -> Options:
        return {key: getattr(self, key) for key in ("defaults", "state", "param_groups")}

    def __setstate__(self, state: Options) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for i, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {i}")
            lines += [f"    {key}: {group[key]}" for key in sorted(group) if key != "params"]
        return "\n".join([*lines, ")"])

    def add_param_group(self, param_group: Options) -> None:
        """Adds a dict of "params" and of the options in which they differ from the defaults."""
        if not isinstance(param_group, dict) or isinstance(param_group["params"], set):
            raise TypeError("a parameter group must be a dict, whose params have an order")
        given = param_group["params"]
        params: list[Any] = [given] if isinstance(given, Tensor) else list(given)
        if params and all(isinstance(p, tuple) for p in params):
            param_group["param_names"], params = [p[0] for p in params], [p[1] for p in params]
        if not all(isinstance(p, Tensor) for p in params):
            raise TypeError("an optimizer's parameters must be tensors")
        if not all(p.is_leaf or p.retains_grad for p in params):
            raise ValueError("an optimizer's parameters must be leaves")
        if any(set(group["params"]) & set(params) for group in self.param_groups):
            raise ValueError("a parameter is in more than one group")
        if len(set(params)) < len(params):
            warnings.warn("a group has duplicate parameters, each updated twice", stacklevel=3)
        param_group.update(self.defaults | param_group, params=params)
        if absent := [key for key, value in param_group.items() if value is required]:
            raise ValueError(f"a parameter group needs a value for {absent}")
        self.param_groups.append(param_group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops every parameter's gradient, or else fills it with zeros."""
        for group in self.param_groups:
            for p in group["params"]:
                p.grad = None if set_to_none or p.grad is None else p.grad.detach_().zero_()

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates the parameters. It first calls `closure`, if any, and returns its loss."""
        raise NotImplementedError(f"{type(self).__name__} defines no step()")

    def state_dict(self) -> Options:
        """The state and the groups, with a number in place of each parameter."""
        params = [p for group in self.param_groups for p in group["params"]]
        number = {p: i for i, p in reversed(list(enumerate(params)))}
        groups = [g | {"params": [number[p] for p in g["params"]]} for g in self.param_groups]
        state = {number.get(key, key): value for key, value in self.state.items()}
        return {"state": state, "param_groups": groups}

    def load_state_dict(self, state_dict: Options) -> None:
        """Takes over the state and the options of a `state_dict()`, PyTorch's too."""
        groups = copy.deepcopy(state_dict["param_groups"])
        if [len(g["params"]) for g in groups] != [len(g["params"]) for g in self.param_groups]:
            raise ValueError("the state's parameter groups differ from the optimizer's in size")
        params: dict[int, Tensor] = {}
        for saved, own in zip(groups, self.param_groups, strict=True):
            params.update(zip(saved["params"], own["params"], strict=True))
            saved.update({key: own[key] for key in ("param_names", "params") if key in own})
        state = defaultdict[Any, Any](dict)
        for key, value in state_dict["state"].items():
            state[params.get(key, key)] = self._fit(value, params[key]) if key in params else value
        self.__setstate__({"state": state, "param_groups": groups})

    def _fit(self, value: Any, p: Tensor) -> Any:
        if isinstance(value, dict):
            return {k: v if k == "step" else self._fit(v, p) for k, v in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(self._fit(item, p) for item in value)
        return self._fit_tensor(value, p) if isinstance(value, Tensor) else value
