"""Writes a tensor as PyTorch does."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import tandem._C as _C

if TYPE_CHECKING:
    from tandem._tensor import Tensor

_PROFILES = {"default": (4, 1000, 3, 80), "short": (2, 1000, 2, 80), "full": (4, math.inf, 3, 80)}
_KEYS = ("precision", "threshold", "edgeitems", "linewidth")
_options: dict[str, Any] = dict(zip(_KEYS, _PROFILES["default"], strict=True))


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Changes how tensors are printed."""
    _options.update(zip(_KEYS, _PROFILES[profile] if profile else (), strict=False))
    given = zip(_KEYS, (precision, threshold, edgeitems, linewidth), strict=True)
    _options.update({key: value for key, value in given if value is not None}, sci_mode=sci_mode)


def _formatter(values: list[Any]) -> Callable[[Any], str]:
    """Chooses one notation and one width for all the values."""
    sizes = [abs(x) for x in values if x and math.isfinite(x)]
    whole = all(x == int(x) for x in sizes)
    low, high = min(sizes, default=1), max(sizes, default=1)
    scientific = _options.get("sci_mode")
    if scientific is None:
        scientific = high > 1e8 or high / low > 1000 or low < 1e-4
    form = (
        f".{_options['precision']}e"
        if scientific
        else "#.0f"
        if whole
        else f".{_options['precision']}f"
    )
    if not isinstance(values[0], float):
        form = ""
    width = max(
        (len(format(x, form)) for x in values if not form or (x and math.isfinite(x))), default=1
    )
    return lambda x: format(x, form).rjust(width)


def _rows(x: "Tensor", indent: int, edge: int, write: Callable[[Any], str]) -> str:
    """Along each dimension it leaves out all but `edge` items at each end, unless that is 0."""
    if x.dim() == 0:
        return write(x.item())
    is_cut = 0 < 2 * edge < len(x)
    places = [*range(edge), *range(-edge, 0)] if is_cut else range(len(x))
    parts = [_rows(x[i], indent + 1, edge, write) for i in places]
    if is_cut:
        parts.insert(edge, " ..." if x.dim() == 1 else "...")
    if x.dim() == 1:
        count = max(1, (_options["linewidth"] - indent) // (len(parts[0]) + 2))
        parts = [", ".join(parts[i : i + count]) for i in range(0, len(parts), count)]
    return "[" + ("," + "\n" * max(1, x.dim() - 1) + " " * (indent + 1)).join(parts) + "]"


def text_of(tensor: "Tensor") -> str:
    """The text of `repr(tensor)`."""
    if tensor.is_meta:
        return f"tensor(..., device='meta', size={tuple(tensor.shape)}, dtype={tensor.dtype})"
    x = shown = tensor.detach().cpu()
    notes = [f"device='{tensor.device}'"] if tensor.is_cuda else []
    edge = _options["edgeitems"] if x.numel() > _options["threshold"] else 0
    for dim, size in enumerate(x.shape):
        if 0 < 2 * edge < size:
            shown = _C.cat([shown.narrow(dim, 0, edge), shown.narrow(dim, -edge, edge)], dim)
    text = "tensor("
    text += _rows(x, len(text), edge, _formatter(shown.flatten().tolist())) if x.numel() else "[]"
    if x.numel() == 0 and x.dim() != 1:
        notes.append(f"size={tuple(x.shape)}")
    is_implied = x.numel() > 0 and x.dtype._name in ("int64", "bool")
    if x.dtype is not _C.get_default_dtype() and not is_implied:
        notes.append(f"dtype={x.dtype}")
    if tensor.requires_grad:
        notes.append("requires_grad=True" if tensor.is_leaf else f"grad_fn={tensor.grad_fn}")
    for note in notes:
        is_full = len(text) - text.rfind("\n") + len(note) + 3 > _options["linewidth"]
        text += f",\n       {note}" if is_full else f", {note}"
    return text + ")"
