"""Changes pictures, which are Pillow's images or tensors [..., C, H, W]."""

import enum
import functools
import importlib
from typing import Any

import tandem
from tandem import _C, Tensor, nn
from tandem._missing import unsupported

_FILTERS = ["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"]  # By Pillow's numbers.
InterpolationMode = enum.Enum("InterpolationMode", {n.upper(): n for n in _FILTERS})  # type: ignore[misc]
_BILINEAR = InterpolationMode("bilinear")
_pillow: Any = functools.cache(lambda name="Image": importlib.import_module(f"PIL.{name}"))


def _pair(size: Any) -> list[int]:
    return [int(n) for n in (list(size) if hasattr(size, "__len__") else [size]) * 2][:2]


def _size(img: Any) -> Any:
    return img.shape[-2:] if isinstance(img, Tensor) else img.size[::-1]


def _on_tensor(function: Any, img: Any, *args: Any) -> Any:
    if isinstance(img, Tensor):
        return function(img, *args)
    if img.mode not in ("L", "RGB", "RGBA"):
        unsupported(f"{function.__name__} of an image in the mode {img.mode}")
    return to_pil_image(function(pil_to_tensor(img), *args))


def pil_to_tensor(pic: Any) -> Tensor:
    """An image, or an array [H, W] or [H, W, C], as [C, H, W] with its own type and values."""
    if getattr(pic, "mode", None) in ("L", "RGB"):
        x = tandem.frombuffer(pic.tobytes(), dtype=tandem.uint8).view(*_size(pic), -1)
    elif hasattr(pic, "__array_interface__") and not isinstance(pic, Tensor):
        x = tandem.from_numpy(importlib.import_module("numpy").array(pic))
    else:
        raise TypeError(f"expected a PIL image or a NumPy array, but got {type(pic)}")
    return x.unsqueeze(0) if x.dim() == 2 else x.permute(2, 0, 1).contiguous()


def to_tensor(pic: Any) -> Tensor:
    """As `pil_to_tensor`, but bytes become floats from 0 to 1."""
    x = pil_to_tensor(pic.convert("L") if getattr(pic, "mode", None) == "1" else pic)
    return x / 255 if x.dtype == tandem.uint8 else x


def to_pil_image(pic: Any, mode: str | None = None) -> Any:
    """A tensor [C, H, W] or an array [H, W, C] as an image. Floats go from 0 to 1."""
    x = pic.detach().cpu() if isinstance(pic, Tensor) else pil_to_tensor(pic)
    x = (x * 255).byte() if x.is_floating_point() and mode != "F" else x
    return _pillow().fromarray((x if x.dim() == 2 else x.permute(1, 2, 0).squeeze(2)).numpy(), mode)


def normalize(tensor: Tensor, mean: Any, std: Any, inplace: bool = False) -> Tensor:
    """(tensor - mean) / std, with one number for all channels or one for each."""
    if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
        raise TypeError("normalize: expected a floating-point tensor; apply ToTensor first")
    if type(mean) not in (tuple, list) or type(std) not in (tuple, list):
        mean, std = (tandem.as_tensor(each).flatten().tolist() for each in (mean, std))
    result = _C._normalize_image(tensor, mean, std)
    return tensor.copy_(result) if inplace else result


def resize(img: Any, size: Any, interpolation: Any = _BILINEAR, *, antialias: Any = True) -> Any:
    """Resizes to (height, width), or so that the shorter side has the length `size`."""
    have, to, mode = _size(img), _pair(size), getattr(interpolation, "value", interpolation)
    if not hasattr(size, "__len__") or len(size) == 1:
        to = [to[0] * side // min(have) for side in have]
    if to == list(have):
        return img
    if not isinstance(img, Tensor):
        return img.resize(to[::-1], _FILTERS.index(mode) if mode in _FILTERS else mode)
    if mode in (0, "nearest"):
        planes = nn.functional.interpolate(img.reshape(1, -1, *have).double(), to).to(img.dtype)
    elif antialias and mode in (2, 3, "bilinear", "bicubic"):
        planes = _C._resize_image(img.reshape(-1, *have), to, mode in (3, "bicubic"))
    else:
        unsupported(f"resizing a tensor with interpolation={mode} and {antialias=}")
    return planes.contiguous().view(*img.shape[:-2], *to)


def pad(img: Any, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> Any:
    """Adds a border: one width, (across, down), or (left, top, right, bottom)."""
    left, top, right, bottom = ([padding] * 4 if isinstance(padding, int) else [*padding] * 4)[:4]
    if padding_mode == "constant" and not isinstance(img, Tensor):
        color = (fill,) * len(img.getbands()) if isinstance(fill, int) else tuple(fill)
        return _pillow("ImageOps").expand(img, (left, top, right, bottom), color)
    mode, value = padding_mode.replace("edge", "replicate"), padding_mode == "constant" and fill
    return _on_tensor(nn.functional.pad, img, (left, right, top, bottom), mode, value or None)


def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """A part of the picture. What lies outside it is black."""
    if not isinstance(img, Tensor):
        return img.crop((left, top, left + width, top + height))
    return pad(img, (-left, -top, left + width - img.size(-1), top + height - img.size(-2)))


def center_crop(img: Any, output_size: Any) -> Any:
    """The middle of the picture."""
    spare = (have - want for have, want in zip(_size(img), _pair(output_size), strict=True))
    return crop(img, *(round(n / 2) if n > 0 else -(-n // 2) for n in spare), *_pair(output_size))


def hflip(img: Any) -> Any:
    """Swaps left and right."""
    return img.flip(-1) if isinstance(img, Tensor) else img.transpose(0)


def vflip(img: Any) -> Any:
    """Swaps top and bottom."""
    return img.flip(-2) if isinstance(img, Tensor) else img.transpose(1)


def rgb_to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    """The picture in grey, in one channel or three."""
    if isinstance(img, Tensor):
        return _C._rgb_to_grayscale(img, num_output_channels)
    return img.convert("L").convert({1: "L", 3: "RGB"}[num_output_channels])
