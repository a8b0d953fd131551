"""Compares the transforms of pictures with Pillow, PyTorch and colorsys: check.py BAZEL_BIN"""

import colorsys
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageOps
from safetensors.torch import load_file, save_file
from torch import Tensor

ENHANCERS = {
    "brightness": ImageEnhance.Brightness,
    "contrast": ImageEnhance.Contrast,
    "saturation": ImageEnhance.Color,
}


def by_pillow(pixels: Tensor, op: str, numbers: list[float]) -> Tensor:
    image = Image.fromarray(pixels.permute(1, 2, 0).numpy())
    if op in ENHANCERS:
        image = ENHANCERS[op](image).enhance(numbers[0])
    elif op == "grey":
        image = image.convert("L")
    elif op == "vflip":
        image = ImageOps.flip(image)
    else:
        image = image.resize((int(numbers[1]), int(numbers[0])), Image.Resampling[op.upper()])
    return torch.from_numpy(np.atleast_3d(np.array(image))).permute(2, 0, 1)


def turned(pixels: Tensor, turn: float) -> Tensor:
    hsv = [colorsys.rgb_to_hsv(*rgb) for rgb in pixels.flatten(1).T.tolist()]
    rgb = [colorsys.hsv_to_rgb((h + turn) % 1, s, v) for h, s, v in hsv]
    return torch.tensor(rgb).T.reshape(pixels.shape)


def expected(pixels: Tensor, op: str, numbers: list[float], real: bool) -> tuple[Tensor, float]:
    """The result in levels from 0 to 255, and how far from it Tandem's may be."""
    if op == "hue":
        return turned(pixels, numbers[0]), 0.001 if real else 0.501
    if real and op.startswith("bi"):
        size = [int(number) for number in numbers]
        resized = torch.nn.functional.interpolate(
            pixels[None].double(), size, mode=op, antialias=True
        )
        return resized[0], 0.001
    # Pillow rounds its grey, which torchvision's tensor functions truncate, and both then
    # truncate the blend.
    return by_pillow(pixels, op, numbers), {"vflip": 0.001, "contrast": 2, "saturation": 2}.get(
        op, 1.001
    )


def main() -> None:
    torch.manual_seed(0)
    pixels = torch.randint(0, 256, (3, 37, 53), dtype=torch.uint8)
    pixels[:, :12] = pixels[:, :12] // 128 * 255  # Hard edges, pure colours and greys.
    with tempfile.TemporaryDirectory() as folder:
        save_file({"bytes": pixels, "reals": pixels / 255}, f"{folder}/in")
        dump = Path(sys.argv[1], "tests/pytorch/transforms/dump")
        subprocess.run([dump, f"{folder}/in", f"{folder}/out"], check=True)
        results = load_file(f"{folder}/out")
    for key, got in results.items():
        kind, op, *numbers = key.split()
        real = kind == "reals"
        want, tolerance = expected(pixels, op, [float(number) for number in numbers], real)
        assert got.dtype == (torch.float32 if real else torch.uint8), key
        assert got.shape == want.shape, key
        error = (got.double() * (255 if real else 1) - want.double()).abs().max()
        assert error <= tolerance, f"{key} is off by {error} levels"
    print(f"{len(results)} transformed pictures agree")


if __name__ == "__main__":
    main()
