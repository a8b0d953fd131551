"""Transforms of pictures. Each is a function of a picture, as a module that keeps its options."""

import inspect
from functools import partial, reduce
from typing import Any

import tandem
from tandem import _C
from tandem._missing import unsupported
from tandem.vision.transforms import functional as F
from tandem.vision.transforms.functional import InterpolationMode as InterpolationMode


def _transform(function: Any, name: str = "") -> Any:
    """A module whose attributes are the arguments of `function` after the picture."""
    options = inspect.signature(partial(function, None))
    keys, name = list(options.parameters), name or function.__name__

    def initialize(self: Any, *args: Any, **kwargs: Any) -> None:
        tandem.nn.Module.__init__(self)
        (given := options.bind(*args, **kwargs)).apply_defaults()
        vars(self).update(given.arguments)

    def forward(self: Any, img: Any) -> Any:
        return function(img, **{key: getattr(self, key) for key in keys})

    members = {"__init__": initialize, "forward": forward, "__doc__": function.__doc__}
    return type(name, (tandem.nn.Module,), members)


ToTensor, ToPILImage = _transform(F.to_tensor, "ToTensor"), _transform(F.to_pil_image, "ToPILImage")
Normalize = _transform(F.normalize, "Normalize")
Grayscale = _transform(F.rgb_to_grayscale, "Grayscale")
Resize, Pad = _transform(F.resize, "Resize"), _transform(F.pad, "Pad")
CenterCrop = _transform(lambda img, size: F.center_crop(img, size), "CenterCrop")
Lambda = _transform(lambda img, lambd: lambd(img), "Lambda")
RandomHorizontalFlip, RandomVerticalFlip = (
    _transform(partial(lambda flip, img, p=0.5: flip(img) if tandem.rand(()) < p else img, f), name)
    for f, name in ((F.hflip, "RandomHorizontalFlip"), (F.vflip, "RandomVerticalFlip"))
)
Compose = _transform(lambda img, transforms: reduce(lambda x, f: f(x), transforms, img), "Compose")


@_transform
def RandomCrop(
    img: Any, size: Any, padding: Any = None, *, fill: Any = 0, padding_mode: str = "constant"
) -> Any:
    """Pads, and then crops at a random place."""
    img, size = F.pad(img, padding, fill, padding_mode) if padding else img, F._pair(size)
    if min(spare := [have - want for have, want in zip(F._size(img), size, strict=True)]) < 0:
        raise ValueError(f"RandomCrop: {size} does not fit in {F._size(img)}")
    return F.crop(img, *(int(tandem.randint(n + 1, ())) for n in spare), *size)


@_transform
def RandomResizedCrop(
    img: Any, size: Any, scale: Any = (0.08, 1), ratio: Any = (3 / 4, 4 / 3)
) -> Any:
    """Crops a region of random area, aspect ratio and position, and resizes it to `size`."""
    return F._on_tensor(_C._random_resized_crop, img, F._pair(size), scale, ratio)


@_transform
def ColorJitter(
    img: Any, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0
) -> Any:
    """Makes four adjustments, each by a random amount up to its reach, in a random order."""
    return F._on_tensor(_C._color_jitter, img, brightness, contrast, saturation, hue)


@_transform
def RandomApply(img: Any, transforms: Any, p: float = 0.5) -> Any:
    """Applies all of the transforms, or else none."""
    return Compose(transforms)(img) if tandem.rand(()) < p else img


@_transform
def RandomGrayscale(img: Any, p: float = 0.1) -> Any:
    """Turns the picture grey with probability `p`, and keeps its number of channels."""
    channels = img.size(-3) if tandem.is_tensor(img) else len(img.getbands())
    return F.rgb_to_grayscale(img, channels) if tandem.rand(()) < p else img


@_transform
def RandomRotation(img: Any, degrees: Any, *, fill: Any = 0) -> Any:
    """Turns one of Pillow's images by an angle within `degrees`, a reach or a pair."""
    if tandem.is_tensor(img):
        unsupported("rotating a tensor; put RandomRotation before ToTensor")
    low, high = degrees if hasattr(degrees, "__len__") else (-degrees, degrees)
    color = (fill,) * len(img.getbands()) if isinstance(fill, int) else tuple(fill)
    return img.rotate(tandem.empty(()).uniform_(low, high).item(), fillcolor=color)
