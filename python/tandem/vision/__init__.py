"""The parts of torchvision that training scripts use. Pictures need Pillow."""

from tandem.vision import datasets, models, transforms, utils  # noqa: F401
