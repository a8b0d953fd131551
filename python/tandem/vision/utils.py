"""Lays pictures out in a grid, and saves them."""

from typing import Any

from tandem import _C, Tensor, stack
from tandem.vision.transforms.functional import to_pil_image


def make_grid(tensor: Any, *args: Any, **kwargs: Any) -> Tensor:
    """Tiles a batch. Takes nrow, padding, normalize, value_range, scale_each and pad_value."""
    return _C._make_grid(stack(tensor) if type(tensor) is list else tensor, *args, **kwargs)


def save_image(tensor: Any, fp: Any, format: str | None = None, **kwargs: Any) -> None:
    """Saves `make_grid(tensor, **kwargs)`, in the format that the file's extension names."""
    to_pil_image((make_grid(tensor, **kwargs) * 255 + 0.5).clamp(0, 255).byte()).save(fp, format)
