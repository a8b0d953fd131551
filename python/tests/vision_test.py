"""torchvision's parts. tests/pytorch/python compares the transforms with torchvision's."""

import gzip
import hashlib
import io
import pickle
import struct
import tarfile

import numpy as np
import pytest
import tandem
from PIL import Image
from tandem.vision import datasets, models, transforms, utils

PIXELS = np.arange(72, dtype=np.uint8).reshape(4, 6, 3)
IMAGE = Image.fromarray(PIXELS)


def test_a_pipeline_gives_torchvisions_values_and_can_be_pickled():
    steps = [transforms.CenterCrop(2), transforms.ToTensor(), transforms.Normalize([0.5], [0.25])]
    pipeline = pickle.loads(pickle.dumps(transforms.Compose(steps)))
    expected = (PIXELS[1:3, 2:4].transpose(2, 0, 1) / 255 - 0.5) / 0.25
    np.testing.assert_allclose(pipeline(IMAGE).numpy(), expected, atol=1e-6)
    assert pipeline.transforms[2].std == [0.25]


@pytest.mark.parametrize("picture", [IMAGE, transforms.ToTensor()(IMAGE)], ids=["pil", "tensor"])
@pytest.mark.parametrize(
    "transform, outcomes",
    [
        (transforms.RandomHorizontalFlip(), 2),
        (transforms.RandomVerticalFlip(p=1), 1),
        (transforms.RandomCrop((4, 5), padding=(0, 1)), 6),
        (transforms.RandomResizedCrop(2, scale=(1 / 6, 1 / 6), ratio=(1, 1)), 15),
        (transforms.ColorJitter(), 1),
    ],
)
def test_random_transforms_reach_every_outcome(picture, transform, outcomes):
    tandem.manual_seed(0)
    results = [transform(picture) for _ in range(200)]
    assert type(results[0]) is type(picture)
    assert len({np.asarray(each).tobytes() for each in results}) == outcomes


def test_what_is_missing_is_named():
    with pytest.raises(AttributeError, match="resnet18"):
        models.resnet18()
    with pytest.raises(NotImplementedError, match="antialias=False"):
        transforms.Resize(2, antialias=False)(tandem.ones(1, 4, 4))
    with pytest.raises(TypeError, match="pad_if_needed"):
        transforms.RandomCrop(2, pad_if_needed=True)


def test_save_image_goes_by_the_extension(tmp_path):
    for name, kind in (("a.png", "PNG"), ("a.jpg", "JPEG")):
        utils.save_image(tandem.full((3, 1, 4, 4), 0.5), tmp_path / name, nrow=2)
        with Image.open(tmp_path / name) as image:
            assert (image.format, image.size) == (kind, (14, 14))
            assert kind == "JPEG" or image.getpixel((2, 2)) == (128, 128, 128)


def test_mnist_is_downloaded_once_and_checked(tmp_path, monkeypatch):
    images = gzip.compress(struct.pack(">4I", 2051, 3, 4, 6) + PIXELS.tobytes())
    labels = gzip.compress(struct.pack(">2I", 2049, 3) + bytes([7, 8, 9]))
    for part in ("train", "t10k"):
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(images)
        (tmp_path / f"{part}-labels-idx1-ubyte.gz").write_bytes(labels)
    monkeypatch.setattr(datasets.MNIST, "mirrors", [tmp_path.as_uri() + "/"])
    with pytest.raises(RuntimeError, match="not found"):
        datasets.MNIST(tmp_path)
    with pytest.raises(RuntimeError, match="checksum"):
        datasets.MNIST(tmp_path, download=True)
    assert not (tmp_path / "MNIST").exists()
    sums = [hashlib.md5(each).hexdigest() for each in (images, labels)] * 2
    monkeypatch.setattr(datasets.MNIST, "_md5", " ".join(sums))
    assert len(datasets.MNIST(tmp_path, download=True)) == 3
    image, target = datasets.MNIST(tmp_path, train=False, target_transform=str)[1]
    assert (image.size, image.tobytes(), target) == ((6, 4), PIXELS.tobytes()[24:48], "8")


def test_cifar(tmp_path, monkeypatch):
    rows = np.repeat(np.uint8([[1, 2, 3], [4, 5, 6]]), 1024, axis=1)
    files = {
        "meta": {"fine_label_names": ["a", "b"]},
        "train": {"data": rows, "fine_labels": [1, 0]},
    }
    with tarfile.open(path := tmp_path / "c.tar.gz", "w:gz") as archive:
        for name, content in (files | {"test": {}}).items():
            info, data = tarfile.TarInfo(f"cifar-100-python/{name}"), pickle.dumps(content, 2)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    monkeypatch.setattr(datasets.CIFAR100, "url", path.as_uri())
    monkeypatch.setattr(datasets.CIFAR100, "tgz_md5", hashlib.md5(path.read_bytes()).hexdigest())
    dataset = datasets.CIFAR100(tmp_path, download=True)
    assert [(x.getpixel((5, 5)), y) for x, y in dataset] == [((1, 2, 3), 1), ((4, 5, 6), 0)]
    assert dataset.class_to_idx == {"a": 0, "b": 1}


def test_image_folder_and_fake_data(tmp_path):
    for name in ("dog/1.PNG", "cat/deep/2.png"):
        (tmp_path / name).parent.mkdir(parents=True)
        IMAGE.convert("L").save(tmp_path / name)
    (tmp_path / "cat/notes.txt").touch()
    folder = datasets.ImageFolder(tmp_path, transforms.ToTensor())
    assert [(x.shape, y) for x, y in folder] == [((3, 4, 6), 0), ((3, 4, 6), 1)]
    fake = datasets.FakeData(3, (1, 2, 5))
    assert len(list(fake)) == 3 and fake[1] == fake[1] != fake[2]


def test_rotating_and_applying_at_random():
    square = Image.fromarray(PIXELS[:, :4])
    turn = transforms.RandomRotation((90, 90))
    assert np.array_equal(transforms.RandomApply([turn], 1)(square), np.rot90(PIXELS[:, :4]))
    assert transforms.RandomApply([turn], 0)(square) is square
    assert np.ptp(np.array(transforms.RandomGrayscale(1)(square)), axis=2).max() == 0
