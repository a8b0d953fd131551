"""The functions that PyTorch's pickles call to rebuild tensors. A storage is a 1-d tensor."""

import re
from typing import Any

import tandem
from tandem import Tensor


def tandem_name(module: str) -> str:
    """Tandem's name for a module of PyTorch or torchvision. Other names are unchanged."""
    return re.sub(r"^torch\b", "tandem", re.sub(r"^torchvision\b", "tandem.vision", module))


def _rebuild_tensor_v2(flat: Tensor, offset: int, size: Any, stride: Any, *rest: Any) -> Tensor:
    requires_grad, _hooks, flags = rest + (False, None, {})[len(rest) :]
    last = offset + sum((n - 1) * step for n, step in zip(size, stride, strict=True))
    outside = all(size) and (min([offset, *size, *stride]) < 0 or last >= len(flat))
    if outside or any(flags.values()):
        raise RuntimeError(f"load: {len(flat)} values hold no {size=} {stride=} {offset=} {flags=}")
    tensor = flat.as_strided(size, stride, offset) if all(size) else flat.new_empty(size)
    return tensor.detach().requires_grad_(requires_grad)


def _rebuild_parameter(data: Tensor, requires_grad: bool, hooks: Any, state: Any = ()) -> Tensor:
    vars(parameter := tandem.nn.Parameter(data, requires_grad)).update(state)
    return parameter


_rebuild_tensor, _rebuild_parameter_with_state = _rebuild_tensor_v2, _rebuild_parameter
