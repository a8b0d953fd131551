"""Transforms and saved pictures beside torchvision's, where that is installed."""

import numpy as np
import pytest
import tandem
import tandem.vision
import torch

torchvision = pytest.importorskip("torchvision")
Image = pytest.importorskip("PIL.Image")
PIXELS = np.random.default_rng(0).integers(0, 256, (13, 18, 3), np.uint8)
SIDES = ((tandem, tandem.vision), (torch, torchvision))
TRANSFORMS = {
    "shorter side": lambda t: t.Resize(7),
    "bicubic": lambda t: t.Resize((20, 9), t.InterpolationMode.BICUBIC),
    "by Pillow's number": lambda t: t.Resize([9], Image.BICUBIC),
    "nearest": lambda t: t.Resize((5, 31), t.InterpolationMode.NEAREST),
    "centre": lambda t: t.CenterCrop((6, 7)),
    "centre, padded": lambda t: t.CenterCrop(16),
    "pad": lambda t: t.Pad((1, 2, 3, 4), fill=1),
    "reflect": lambda t: t.Pad((1, 2), padding_mode="reflect"),
    "edge": lambda t: t.Pad(2, padding_mode="edge"),
    "mirror": lambda t: t.RandomHorizontalFlip(1),
    "flip": lambda t: t.RandomVerticalFlip(1),
    "grey": lambda t: t.Grayscale(3),
}


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("kind", ["RGB", "L", "tensor", "batch"])
def test_transforms(name, kind):
    results = []
    for lib, vision in SIDES:
        picture = Image.fromarray(PIXELS).convert("L" if kind == "L" else "RGB")
        if kind in ("tensor", "batch"):
            picture = vision.transforms.ToTensor()(picture)
            picture = lib.stack([picture, 1 - picture]) if kind == "batch" else picture
        results.append(np.asarray(TRANSFORMS[name](vision.transforms)(picture)))
    np.testing.assert_allclose(*results, atol=1e-5, strict=True)


@pytest.mark.parametrize("kind", ["RGB", "L", "RGBA", "1", "P", "F", "I", "array", "floats"])
def test_to_tensor_and_back(kind):
    arrays = {"array": PIXELS[:, ::-1].copy(), "floats": PIXELS[..., 0] / 255}
    picture = arrays[kind] if kind in arrays else Image.fromarray(PIXELS).convert(kind)
    ours, theirs = (vision.transforms.ToTensor()(picture) for _, vision in SIDES)
    np.testing.assert_array_equal(ours.numpy(), theirs.numpy(), strict=True)
    if kind != "F":
        assert tandem.vision.transforms.ToPILImage()(ours) == torchvision.transforms.ToPILImage()(
            theirs
        )


@pytest.mark.parametrize("options", [{}, {"nrow": 2, "normalize": True, "pad_value": 1}])
def test_save_image(tmp_path, options):
    for lib, vision in SIDES:
        batch = lib.from_numpy(PIXELS.transpose(2, 0, 1)[:, None] / np.float32(200))
        vision.utils.save_image(batch, tmp_path / f"{lib.__name__}.png", **options)
    assert (tmp_path / "tandem.png").read_bytes() == (tmp_path / "torch.png").read_bytes()
