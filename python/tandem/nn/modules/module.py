"""Module, the base of every layer and model."""

from collections import OrderedDict, namedtuple
from collections.abc import Callable, Iterable, Iterator
from functools import partial, partialmethod, reduce
from typing import Any, Self

import tandem
from tandem import _C, Tensor
from tandem.nn.modules._hooks import Hook, HookHandle, tap_call
from tandem.nn.parameter import Parameter

_MEMBERS = ("_parameters", "_modules", "_buffers")
_HOOKS = """_backward_pre_hooks _backward_hooks _forward_hooks _forward_hooks_with_kwargs
    _forward_hooks_always_called _forward_pre_hooks _forward_pre_hooks_with_kwargs _state_dict_hooks
    _state_dict_pre_hooks _load_state_dict_pre_hooks _load_state_dict_post_hooks"""


class _IncompatibleKeys(namedtuple("_IncompatibleKeys", "missing_keys unexpected_keys")):
    def __repr__(self) -> str:
        return super().__repr__() if any(self) else "<All keys matched successfully>"


class Module(_C.ModuleBase):
    """A function with state. It registers the parameters and modules that are assigned to it."""

    training: bool
    _version = 1
    _compiled_call_impl: Any = None

    def __init__(self) -> None:
        vars(self).update({name: {} for name in _MEMBERS}, _non_persistent_buffers_set=set())
        vars(self).update({name: OrderedDict() for name in _HOOKS.split()}, training=True)
        vars(self)["_is_full_backward_hook"] = None

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f'{type(self).__name__} defines no "forward" function')

    def _call_with_detours(self, *args: Any, **kwargs: Any) -> Any:
        """A call comes here, and not straight to `forward`, if there are hooks or compile()."""
        return (self._compiled_call_impl or self._call_impl)(*args, **kwargs)

    def _call_impl(self, *args: Any, **kwargs: Any) -> Any:
        def run(key: int, hook: Hook) -> Any:
            more = (kwargs,) if key in self._forward_hooks_with_kwargs else ()
            return result if (new := hook(self, args, *more, result)) is None else new

        result, done, tap_result = None, set(), None
        try:
            for key, hook in list(self._forward_pre_hooks.items()):
                if key in self._forward_pre_hooks_with_kwargs:
                    args, kwargs = hook(self, args, kwargs) or (args, kwargs)
                elif (new := hook(self, args)) is not None:
                    args = new if isinstance(new, tuple) else (new,)
            if (self._backward_hooks or self._backward_pre_hooks) and tandem.is_grad_enabled():
                args, tap_result = tap_call(self, args)
            result = self.forward(*args, **kwargs)
            for key, hook in list(self._forward_hooks.items()):
                done.add(key)
                result = run(key, hook)
        except Exception:
            for key in [key for key in self._forward_hooks_always_called if key not in done]:
                run(key, self._forward_hooks[key])
            raise
        return tap_result(result) if tap_result else result

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """From now on, calls of this module run under tandem.compile."""
        self._compiled_call_impl = tandem.compile(self._call_impl, *args, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        own = self.__dict__
        if isinstance(value, Parameter) or name in own.get("_parameters", ()):
            self._enrol("_parameters", name, value, replace=True)
        elif isinstance(value, Module) or name in own.get("_modules", ()):
            self._enrol("_modules", name, value, replace=True)
        elif isinstance(value, Tensor) and getattr(value, "_is_buffer", False):
            own.pop(name, None)
            self.register_buffer(name, value, vars(value)["persistent"])
        elif name in own.get("_buffers", ()):
            self._enrol("_buffers", name, value)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        self._non_persistent_buffers_set.discard(name)
        for members in (self._parameters, self._buffers, self._modules):
            if members.pop(name, members) is not members:
                return
        super().__delattr__(name)

    def __dir__(self) -> list[str]:
        names = [*super().__dir__(), *self._parameters, *self._buffers, *self._modules]
        return [name for name in names if not name[0].isdigit()]

    def __getstate__(self) -> dict[str, Any]:
        return {key: x for key, x in vars(self).items() if key != "_compiled_call_impl"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Module.__init__(self)  # An older pickle lacks some of the tables.
        vars(self).update(state)

    def _enrol(self, table: str, name: str, value: Any, replace: bool = False) -> None:
        own, kind = vars(self), (Parameter, Module, Tensor)[_MEMBERS.index(table)]
        if table not in own:
            raise AttributeError(f"cannot assign {name!r} before Module.__init__() is called")
        if not isinstance(name, str) or not (value is None or isinstance(value, kind)):
            raise TypeError(f"{name!r} needs a {kind.__name__} or None, not {type(value).__name__}")
        if not name or "." in name:
            raise KeyError(f"a member's name must not be empty or have a dot, but is {name!r}")
        if replace:
            self._non_persistent_buffers_set.discard(name)
            for other in (own, *(own[key] for key in _MEMBERS if key != table)):
                other.pop(name, None)
        if name not in own[table] and not (replace and kind is Module) and hasattr(self, name):
            raise KeyError(f"attribute {name!r} already exists")
        own[table][name] = value

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Adds a parameter, or with None the place for one."""
        self._enrol("_parameters", name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Adds state that is not learned. state_dict() has it if it is persistent."""
        self._enrol("_buffers", name, tensor)
        (set.discard if persistent else set.add)(self._non_persistent_buffers_set, name)

    def add_module(self, name: str, module: "Module | None") -> None:
        """Adds a child, or with None the place for one."""
        self._enrol("_modules", name, module)

    def _member(self, target: str, table: str) -> Any:
        path, _, name = target.rpartition(".")
        if (found := getattr(self.get_submodule(path), table).get(name)) is None:
            raise AttributeError(f"{type(self).__name__} has no {table[1:-1]} {target!r}")
        return found

    def get_submodule(self, target: str) -> Any:
        """The descendant with a dotted name, such as "encoder.layers.0"."""
        found = reduce(getattr, target.split("."), self) if target else self
        if not isinstance(found, Module):
            raise AttributeError(f"{target!r} is not a Module")
        return found

    register_module = add_module
    get_parameter = partialmethod(_member, table="_parameters")
    get_buffer = partialmethod(_member, table="_buffers")

    def set_submodule(self, target: str, module: "Module", strict: bool = False) -> None:
        """Puts `module` at a dotted name. If `strict`, another must be there already."""
        path, _, name = target.rpartition(".")
        if hasattr(parent := self.get_submodule(path), name) or strict:
            parent.get_submodule(name)
        parent.add_module(name, module)

    def _offspring(self, prefix: str, suffix: str) -> list[tuple[str, Any]]:
        return [(prefix + name + suffix, x) for name, x in self._modules.items() if x is not None]

    def named_modules(self, memo: Any = None, prefix: str = "",
                      remove_duplicate: bool = True) -> Iterator[tuple[str, Any]]:  # fmt: skip
        """This module and its descendants, with their dotted names."""
        if self not in (memo := set() if memo is None else memo):
            if remove_duplicate:
                memo.add(self)
            yield prefix, self
            for path, child in self._offspring(prefix and f"{prefix}.", ""):
                yield from child.named_modules(memo, path, remove_duplicate)

    def _named(self, table: str, prefix: str = "", recurse: bool = True,
               remove_duplicate: bool = True) -> Iterator[tuple[str, Any]]:  # fmt: skip
        seen, everyone = set(), self.named_modules(None, prefix, remove_duplicate)
        for path, module in everyone if recurse else [(prefix, self)]:
            for name, member in getattr(module, table).items():
                if member is not None and not (remove_duplicate and id(member) in seen):
                    seen.add(id(member))
                    yield f"{path}.{name}" if path else name, member

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each parameter, with its dotted name."""
        return self._named("_parameters", prefix, recurse, remove_duplicate)

    named_buffers = partialmethod(_named, "_buffers")
    named_children = partialmethod(_named, "_modules", recurse=False)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Each parameter, once."""
        if not recurse or type(self).named_parameters is not Module.named_parameters:
            return (parameter for _, parameter in self.named_parameters(recurse=recurse))
        return iter(_C._all_parameters(self))  # Steps call this, and making the names is slow.

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Each buffer, once."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def children(self) -> Iterator[Any]:
        """Each direct child, once."""
        return iter({id(x): x for x in self._modules.values() if x is not None}.values())

    def modules(self, remove_duplicate: bool = True) -> Iterator[Any]:
        """This module and its descendants."""
        return (module for _, module in self.named_modules(None, "", remove_duplicate))

    def apply(self, fn: Callable[[Any], object]) -> Self:
        """Calls `fn` with each descendant, and last with this module."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Sets `training` here and in the descendants, which dropout and batch norm follow."""
        if not isinstance(mode, bool):
            raise ValueError(f"the training mode must be a bool, not {mode!r}")
        self.__dict__["training"] = mode
        for child in self.children() if self._modules else ():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """train(False)."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freezes or thaws every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops the parameters' gradients, or fills them with zeros."""
        for parameter in self.parameters():
            if set_to_none:
                parameter.grad = None
            elif parameter.grad is not None:
                parameter.grad.detach_().zero_()

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        for child in self.children() if recurse else ():
            child._apply(fn)
        with tandem.no_grad():
            for parameter in self._parameters.values():
                for x in () if parameter is None else (parameter, parameter.grad):
                    if x is not None and (converted := fn(x)) is not x:
                        x.data = converted
        self._buffers.update({key: fn(x) for key, x in self._buffers.items() if x is not None})
        return self

    def to(self, *args: Any, memory_format: Any = None, **kwargs: Any) -> Self:
        """Moves the state, and converts its floating-point tensors. Layers choose their layout."""

        def convert(x: Tensor) -> Tensor:
            like = x.new_empty(0).to(*args, **kwargs)
            if x.is_floating_point() and not like.is_floating_point():
                raise TypeError("Module.to takes only floating-point types")
            return x.to(like if x.is_floating_point() else like.device)

        return self._apply(convert)

    cpu, float = partialmethod(to, "cpu"), partialmethod(to, tandem.float32)
    half, bfloat16 = partialmethod(to, tandem.float16), partialmethod(to, tandem.bfloat16)
    double = partialmethod(to, tandem.float64)

    def cuda(self, device: Any = None) -> Self:
        """Moves the state to a GPU."""
        return self._apply(lambda x: x.cuda(device))

    def to_empty(self, *, device: Any, recurse: bool = True) -> Self:
        """Gives the state new memory, not initialised, as after a start on the device "meta"."""
        return self._apply(lambda x: tandem.empty_like(x, device=device), recurse)

    def share_memory(self) -> Self:
        """Lets other processes read and write the state."""
        return self._apply(Tensor.share_memory_)

    def type(self, dst_type: Any) -> Self:
        """Gives all of the state a type, integers too."""
        return self._apply(lambda x: x.type(dst_type))

    def _add_hook(self, table: str, hook: Hook, prepend: bool = False, **marks: bool) -> HookHandle:
        """Adds a hook, with PyTorch's arguments. `with_kwargs` and `always_call` are marks."""
        self._is_full_backward_hook: Any = "backward" in table or self._is_full_backward_hook
        names = [f"{table}_{key}".replace("_call", "_called") for key, on in marks.items() if on]
        return HookHandle(hook, prepend, *(getattr(self, name) for name in (table, *names)))

    register_forward_pre_hook = partialmethod(_add_hook, "_forward_pre_hooks")
    register_forward_hook = partialmethod(_add_hook, "_forward_hooks")
    register_full_backward_pre_hook = partialmethod(_add_hook, "_backward_pre_hooks")
    register_full_backward_hook = partialmethod(_add_hook, "_backward_hooks")
    register_state_dict_pre_hook = partialmethod(_add_hook, "_state_dict_pre_hooks")
    register_state_dict_post_hook = partialmethod(_add_hook, "_state_dict_hooks")
    _register_state_dict_hook = register_state_dict_post_hook
    register_load_state_dict_post_hook = partialmethod(_add_hook, "_load_state_dict_post_hooks")

    def _register_load_state_dict_pre_hook(self, hook: Hook, with_module: bool = False) -> Any:
        return self._add_hook("_load_state_dict_pre_hooks", partial(hook, *[self] * with_module))

    def register_load_state_dict_pre_hook(self, hook: Hook) -> Any:
        return self._register_load_state_dict_pre_hook(hook, with_module=True)

    def _own_state(self) -> dict[str, Tensor]:
        state, hidden = {**self._parameters, **self._buffers}, self._non_persistent_buffers_set
        return {key: x for key, x in state.items() if x is not None and key not in hidden}

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, tensor in self._own_state().items():
            destination[prefix + name] = tensor if keep_vars else tensor.detach()
        if hasattr(type(self), "get_extra_state"):
            destination[prefix + "_extra_state"] = self.get_extra_state()

    def state_dict(self, destination: Any = None, prefix: str = "", keep_vars: bool = False) -> Any:
        """The parameters and persistent buffers by dotted name. They share the module's memory."""
        if destination is None:
            destination = OrderedDict()
            destination._metadata = OrderedDict()
        metadata = getattr(destination, "_metadata", {})[prefix[:-1]] = {"version": self._version}
        for hook in self._state_dict_pre_hooks.values():
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for path, child in self._offspring(prefix, "."):
            child.state_dict(destination=destination, prefix=path, keep_vars=keep_vars)
        for hook in self._state_dict_hooks.values():
            if (replaced := hook(self, destination, prefix, metadata)) is not None:
                destination = replaced
        return destination

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *more: Any) -> None:
        for hook in self._load_state_dict_pre_hooks.values():
            hook(state_dict, prefix, *more)
        metadata, strict, missing, unexpected, errors = more
        own: dict[str, Any] = self._own_state()
        if hasattr(type(self), "set_extra_state"):
            own["_extra_state"] = None
        for name, tensor in own.items():
            if (key := prefix + name) not in state_dict:
                missing += [key] * strict
            elif tensor is None:
                self.set_extra_state(state_dict[key])
            elif not isinstance(value := state_dict[key], Tensor):
                errors.append(f"{key} must be a tensor, not {type(value).__name__}.")
            elif value.shape != tensor.shape and (value.shape, tensor.shape) != ((1,), ()):
                errors.append(f"size mismatch for {key}: got {value.shape} for {tensor.shape}.")
            elif not (assign := metadata.get("assign_to_params_buffers")) and tensor.is_meta:
                errors.append(f"{key} is on the device meta, so it needs assign=True.")
            elif not assign:
                with tandem.no_grad():
                    tensor.copy_(value.reshape(tensor.shape))
            elif name in self._parameters:
                value = value if isinstance(value, Parameter) else Parameter(value, False)
                setattr(self, name, value.requires_grad_(tensor.requires_grad))
            else:
                setattr(self, name, value)
        for key in state_dict if strict else ():
            name, dot, _ = key[len(prefix) :].partition(".")
            if key.startswith(prefix) and name not in (self._modules if dot else own):
                unexpected.append(key)

    def load_state_dict(self, state_dict: Any, strict: bool = True, assign: bool = False) -> Any:
        """Copies tensors into the state, or with `assign` adopts them. Returns the odd keys."""
        keys, errors = _IncompatibleKeys([], []), list[str]()

        def load(module: Module, state: dict[str, Any], prefix: str) -> None:
            metadata = getattr(state_dict, "_metadata", {}).get(prefix[:-1], {})
            metadata = {**metadata, "assign_to_params_buffers": assign}
            module._load_from_state_dict(state, prefix, metadata, True, *keys, errors)
            for path, child in module._offspring(prefix, "."):
                load(child, {k: x for k, x in state.items() if k.startswith(path)}, path)
            for hook in module._load_state_dict_post_hooks.values():
                hook(module, keys)

        load(self, dict(state_dict), "")
        for kind, names in (("Unexpected", keys[1]), ("Missing", keys[0])):
            if strict and names:
                errors.insert(0, f"{kind} key(s) in state_dict: {', '.join(map(repr, names))}.")
        if errors:
            title = f"Error(s) in loading state_dict for {self._get_name()}:"
            raise RuntimeError("\n\t".join([title, *errors]))
        return keys

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """The settings that repr() shows. A layer overrides this."""
        return ""

    def _child_lines(self) -> Iterable[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        text = "\n".join([*self.extra_repr().splitlines(), *self._child_lines()])
        if self._modules or "\n" in text:
            text = f"\n{text}".replace("\n", "\n  ") + "\n"
        return f"{self._get_name()}({text})"
