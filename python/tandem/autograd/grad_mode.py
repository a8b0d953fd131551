"""Modes of this thread that a `with` block or a decorator sets."""

import functools
from collections.abc import Callable, Generator
from typing import Any, ClassVar, TypeVar, cast

import tandem._C as _C

F = TypeVar("F", bound=Callable[..., Any])
_GENERATOR_FLAG = 0x20  # Of a function's code. `inspect` is slow to import.


class Mode:
    """Gives a mode `_value` for a block, or for each call of a function."""

    _swap: ClassVar[Callable[[Any], Any]] = _C._swap_grad_mode
    _value: Any
    _outer: tuple[Any, ...] = ()

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        """Lets the class itself be a decorator, with no parentheses."""
        return cls()(args[0]) if args and callable(args[0]) else object.__new__(cls)

    def __enter__(self) -> None:
        self._outer = (type(self)._swap(self._value), self._outer)

    def __exit__(self, *error: object) -> None:
        previous, self._outer = self._outer
        type(self)._swap(previous)

    def __call__(self, function: F) -> F:
        swap, value = type(self)._swap, self._value

        def run(step: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            previous = swap(value)
            try:
                return step(*args, **kwargs)
            finally:
                swap(previous)

        def call(*args: Any, **kwargs: Any) -> Any:
            return run(function, *args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            inner = function(*args, **kwargs)
            resume, given = inner.send, None
            while True:
                try:
                    item = run(resume, given)
                except StopIteration as end:
                    return end.value
                try:
                    resume, given = inner.send, (yield item)
                except BaseException as error:
                    resume, given = inner.throw, error

        flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
        return cast(F, functools.wraps(function)(generate if flags & _GENERATOR_FLAG else call))


class no_grad(Mode):
    """Ops record no history."""

    _value = False


class enable_grad(Mode):
    """Ops record their history, even inside `no_grad`."""

    _value = True


class inference_mode(Mode):
    """The same as `no_grad`: ops without history have no more to save here."""

    def __init__(self, mode: bool = True) -> None:
        self._value = not mode


class set_grad_enabled(Mode):
    """Sets the grad mode at once. A `with` block puts it back at its end."""

    def __init__(self, mode: bool) -> None:
        self._value = mode
        Mode.__enter__(self)

    def __enter__(self) -> None:
        type(self)._swap(self._value) if self._outer else Mode.__enter__(self)

    def __call__(self, function: F) -> F:
        self.__exit__()
        return super().__call__(function)


class set_detect_anomaly(set_grad_enabled):
    """A backward pass that makes a NaN raises an error that names the op. This is slow."""

    _swap = _C._swap_anomaly_mode

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        super().__init__(mode and check_nan)


class detect_anomaly(Mode):
    """As `set_detect_anomaly(True)`, for a block."""

    _swap = _C._swap_anomaly_mode

    def __init__(self, check_nan: bool = True) -> None:
        self._value = check_nan
