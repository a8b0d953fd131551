"""Modules that hold others, or parameters, in order or by key."""

import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any, Self

from tandem import Tensor
from tandem.nn.modules.module import Module
from tandem.nn.parameter import Parameter


class _Container(Module):
    _table = "_modules"  # Where the items are.
    _items: Any = property(lambda self: vars(self)[self._table])

    def __len__(self) -> int:
        return len(self._items)

    def _put(self, name: str, x: Any) -> None:
        plain = isinstance(x, Tensor) and not isinstance(x, Parameter)
        self._enrol(self._table, name, Parameter(x) if plain else x)

    def pop(self: Any, key: Any) -> Any:
        found = self[key]
        del self[key]
        return found


class _List(_Container):
    def __init__(self, modules: Iterable[Any] | None = None):
        super().__init__()
        self.extend(() if modules is None else modules)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items.values())

    def __getitem__(self, index: Any) -> Any:
        return type(self)(list(self)[index]) if isinstance(index, slice) else list(self)[index]

    def __setitem__(self, index: int, item: Any) -> None:
        self._put(list(self._items)[index], item)

    def __delitem__(self, index: int | slice) -> None:
        self._renumber(operator.delitem, index)

    def __add__(self, other: Iterable[Any]) -> Any:
        return self[:0].extend([*self, *other])

    def _renumber(self, edit: Any, *args: Any) -> Self:
        edit(items := list(self), *args)
        self._items.clear()
        return self.extend(items)

    def insert(self, index: int, module: Any) -> Self:
        return self._renumber(list.insert, index, module)

    def append(self, module: Any) -> Self:
        return self.extend([module])

    def extend(self, modules: Iterable[Any]) -> Self:
        for item in list(modules):
            self._put(str(len(self)), item)
        return self

    __iadd__ = extend


class Sequential(_List):
    """Calls its modules in turn. It takes them one by one, or as a dict of names."""

    def __init__(self, *args: Any):
        super().__init__()
        is_named = len(args) == 1 and isinstance(args[0], dict)
        for name, x in args[0].items() if is_named else enumerate(args):
            self.add_module(str(name), x)

    def __getitem__(self, index: Any) -> Any:
        found = list(self._modules.items())[index]
        return type(self)(dict(found)) if isinstance(index, slice) else found[1]

    def forward(self, input: Any) -> Any:
        for module in self._modules.values():
            input = module(input)
        return input


class ModuleList(_List):
    """A list whose modules are registered."""

    def _child_lines(self) -> Iterator[str]:
        for text, group in itertools.groupby(enumerate(map(repr, self)), operator.itemgetter(1)):
            i, *rest = (place for place, _ in group)
            yield f"({i}-{rest[-1]}): {len(rest) + 1} x {text}" if rest else f"({i}): {text}"


class ParameterList(_List):
    """A list whose tensors become parameters."""

    _table = "_parameters"

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_size": len(self)}  # For PyTorch.


class _Dict(_Container):
    def __init__(self, modules: Any = None):
        super().__init__()
        self.update(modules or ())

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __getitem__(self, key: str) -> Any:
        return self._items[key]

    __setitem__, __delitem__ = _Container._put, Module.__delattr__
    # Inheriting these would also make modules compare by content, and so unhashable.
    keys, values, items, get = Mapping.keys, Mapping.values, Mapping.items, Mapping.get
    update, clear, popitem = MutableMapping.update, MutableMapping.clear, MutableMapping.popitem


class ModuleDict(_Dict):
    """A dict whose modules are registered."""


class ParameterDict(_Dict):
    """A dict whose tensors become parameters. As in PyTorch, a plain dict's keys are sorted."""

    _table = "_parameters"

    def update(self, items: Any) -> None:  # type: ignore[override]
        super().update(sorted(items.items()) if type(items) is dict else items)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_keys": dict.fromkeys(self)}  # For PyTorch.
