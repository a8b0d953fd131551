"""Random generators. They are Tandem's own, so a seed gives other numbers than in PyTorch."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any, Self

import tandem._C as _C
from tandem import _types
from tandem._missing import missing_from
from tandem._tensor import Tensor


class Generator:
    """A stream of random numbers, which serves every device."""

    __module__ = "tandem"

    def __init__(self, device: Any = "cpu") -> None:
        self.device = _types.device(device)
        self._generator = _C._generator()
        self._seed = 0

    def manual_seed(self, seed: Any) -> Self:
        """Starts the stream that belongs to `seed`."""
        if not -(2**63) <= int(seed) < 2**64:
            raise ValueError(f"a seed must fit in 64 bits, but is {seed}")
        self._seed = int(seed) % 2**64
        _C._manual_seed((self._seed + 2**63) % 2**64 - 2**63, self)
        return self

    def seed(self) -> int:
        """Starts a stream from a seed that the system draws, and returns that."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def initial_seed(self) -> int:
        """The seed that it started from."""
        return self._seed

    def get_state(self) -> Tensor:
        """Its place in its stream."""
        return _C._get_rng_state(self)

    def set_state(self, new_state: Tensor) -> Self:
        """Goes back to a place that `get_state` gave."""
        _C._set_rng_state(new_state, self)
        return self

    def __getstate__(self) -> tuple[Any, ...]:
        return self.device, self._seed, self.get_state()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.device, self._seed, self._generator = *state[:2], _C._generator()
        self.set_state(state[2])


default_generator = Generator()
default_generator._generator = None  # The library's own.
default_generator.seed()
manual_seed, seed = default_generator.manual_seed, default_generator.seed
initial_seed = default_generator.initial_seed
get_rng_state, set_rng_state = default_generator.get_state, default_generator.set_state


@contextlib.contextmanager
def fork_rng(
    devices: Any = None, enabled: bool = True, device_type: str = "cuda"
) -> Iterator[None]:
    """Puts the default generator back as it was when the block ends."""
    state = get_rng_state()
    try:
        yield
    finally:
        if enabled:
            set_rng_state(state)


__getattr__ = missing_from(__name__)
