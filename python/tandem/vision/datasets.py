"""Datasets of (picture, target), in the folders where torchvision keeps them."""

import hashlib
import os
import urllib.request
from dataclasses import dataclass
from gzip import decompress
from io import BytesIO
from pathlib import Path
from tarfile import TarFile
from typing import Any

import numpy as np

import tandem
from tandem import _C
from tandem.serialization import _Unpickler
from tandem.vision.transforms.functional import _pillow, to_pil_image

_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


class _Pictures(tandem.utils.data.Dataset[Any]):
    class_to_idx = property(lambda self: {name: i for i, name in enumerate(self.classes)})

    def __getitem__(self: Any, index: int) -> Any:
        image, target = self._sample(index)
        image = image if self.transform is None else self.transform(image)
        return image, target if self.target_transform is None else self.target_transform(target)


@dataclass(eq=False)
class _Published(_Pictures):
    root: Any
    train: bool = True
    transform: Any = None
    target_transform: Any = None
    download: bool = False

    def __post_init__(self) -> None: ...  # The generated __init__ calls it only if it is here.

    def _fetch(self, url: str, md5: str) -> bytes:
        if not self.download:
            raise RuntimeError(f"Dataset not found in {self.root}; download=True fetches it")
        with urllib.request.urlopen(url, timeout=60) as response:
            if hashlib.md5(data := response.read(), usedforsecurity=False).hexdigest() != md5:
                raise RuntimeError(f"{url} does not have the checksum {md5}")
        return data

    def __len__(self: Any) -> int:
        return len(self.data)


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    _C._write_atomic(file := _C._open_atomic(str(path)), data)
    _C._commit_atomic(file)


class MNIST(_Published):
    """Handwritten digits: grey, 28 by 28. Its files may be gzipped."""

    mirrors = ("https://ossci-datasets.s3.amazonaws.com/mnist/",)
    _md5 = """f68b3c2dcbeaaa9fbdd348bbdeb94873 d53e105ee54ea40749a09fcbcd1e9432
              9fb629c4189551a2d022fa330f9573f3 ec29112dd5afa0611ce80d1b7f02629c"""
    _words = "zero one two three four five six seven eight nine"
    classes = [f"{i} - {word}" for i, word in enumerate(_words.split())]  # noqa: RUF012

    def __post_init__(self) -> None:
        folder = Path(self.root, type(self).__name__, "raw").expanduser()
        names = [f"{a}-{b}" for a in ("train", "t10k") for b in ("images-idx3", "labels-idx1")]
        paths = [min(folder.glob(f"{n}-ubyte*"), default=folder / f"{n}-ubyte") for n in names]
        for path, md5 in zip(paths, self._md5.split(), strict=True):
            if not path.exists():
                _write(path, decompress(self._fetch(f"{self.mirrors[0]}{path.name}.gz", md5)))
        images, labels = map(str, paths[:2] if self.train else paths[2:])
        self.data, self.targets = _C._load_idx(images), _C._load_idx(labels).long()

    def _sample(self, index: int) -> Any:
        image = _pillow().frombytes("L", self.data.shape[:0:-1], self.data[index]._bytes())
        return image, int(self.targets[index])


class FashionMNIST(MNIST):
    """Clothes, in the form of MNIST."""

    mirrors = ("http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",)
    _md5 = """8d4fb7e6c68d591d4c3dfef9ec88bf0d 25c81989df183df01b3e8a0aad5dffbe
              bef4ecab320f06d8554ea6380940ec79 bb300cfdad3c16e7a12a480ee83cd310"""
    _words = "T-shirt/top,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Ankle boot"
    classes = _words.split(",")


class CIFAR10(_Published):
    """Photographs of ten kinds of thing: RGB, 32 by 32."""

    url = "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz"
    base_folder, tgz_md5 = "cifar-10-batches-py", "c58f30108f718f92721af3b95e74349a"
    _label, _files = "label", ["batches.meta", "test_batch", *(f"data_batch_{i}" for i in "12345")]

    def __post_init__(self) -> None:
        paths = [Path(self.root, self.base_folder, name).expanduser() for name in self._files]
        if not all(map(Path.exists, paths)):
            tar: Any = TarFile(fileobj=BytesIO(decompress(self._fetch(self.url, self.tgz_md5))))
            for path in paths:
                _write(path, tar.extractfile(f"{self.base_folder}/{path.name}").read())
        files = map(Path.read_bytes, paths[:1] + paths[2:] if self.train else paths[:2])
        meta, *parts = (_Unpickler(BytesIO(file), encoding="latin1").load() for file in files)
        self.classes, rows = meta[f"{self._label}_names"], np.vstack([p["data"] for p in parts])
        self.targets = [label for part in parts for label in part[f"{self._label}s"]]
        self.data = rows.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)

    def _sample(self, index: int) -> Any:
        return _pillow().fromarray(self.data[index]), self.targets[index]


class CIFAR100(CIFAR10):
    """As CIFAR10, with a hundred classes."""

    url = "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz"
    base_folder, tgz_md5 = "cifar-100-python", "eb9058c3a382ffc7106e4002c42a8d85"
    _label, _files = "fine_label", ["meta", "test", "train"]


class ImageFolder(_Pictures):
    """The pictures in `root`, which has a folder for each class."""

    def __init__(self, root: Any, transform: Any = None, target_transform: Any = None) -> None:
        self.root, self.transform, self.target_transform = root, transform, target_transform
        self.classes = sorted(p.name for p in Path(root).expanduser().iterdir() if p.is_dir())
        self.samples = self.imgs = [
            (os.path.join(folder, file), target)
            for target, name in enumerate(self.classes)
            for folder, _, files in sorted(os.walk(Path(root, name).expanduser(), followlinks=True))
            for file in sorted(files)
            if file.lower().endswith(_EXTENSIONS)
        ]
        self.targets = [target for _, target in self.samples]
        if len(set(self.targets)) < max(len(self.classes), 1):
            raise FileNotFoundError(f"{root} must have a folder of pictures for each class")

    def _sample(self, index: int) -> Any:
        with _pillow().open(self.samples[index][0]) as image:
            return image.convert("RGB"), self.samples[index][1]

    def __len__(self) -> int:
        return len(self.samples)


@dataclass(eq=False)
class FakeData(_Pictures):
    """Noise with random labels. An index always gives the same sample."""

    size: int = 1000
    image_size: tuple[int, ...] = (3, 224, 224)
    num_classes: int = 10
    transform: Any = None
    target_transform: Any = None

    def _sample(self, index: int) -> Any:
        seeded = tandem.Generator().manual_seed(range(self.size)[index])
        image = to_pil_image(tandem.rand(self.image_size, generator=seeded))
        return image, int(tandem.randint(self.num_classes, (), generator=seeded))

    def __len__(self) -> int:
        return self.size
