"""The twins of benchmarks/real_size.h, in PyTorch.

The builders have the same form as those of workloads.py. The convolutional ones are always
channels-last, which is what a GPU's tensor cores want.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from models import Block, Residual, conv_norm
from timing import Step
from torch import Tensor, nn
from workloads import Wrap, descend, gan, place


class Gpt2(nn.Module):
    """GPT-2 124M, whose head is its tokens' embedding."""

    VOCABULARY, LENGTH, WIDTH = 50257, 1024, 768

    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(self.VOCABULARY, self.WIDTH)
        self.places = nn.Embedding(self.LENGTH, self.WIDTH)
        blocks = (Block(self.WIDTH, heads=12) for _ in range(12))
        self.body = nn.Sequential(*blocks, nn.LayerNorm(self.WIDTH))
        for embedding in (self.tokens, self.places):
            nn.init.normal_(embedding.weight, std=0.02)

    def forward(self, text: Tensor) -> Tensor:
        x = self.tokens(text) + self.places(torch.arange(text.size(1), device=text.device))
        return F.linear(self.body(x), self.tokens.weight)


def gpt2(wrap: Wrap, device: str, batch: int = 16) -> Step:
    model = Gpt2().to(device)
    parameters = list(model.parameters())
    optimizer = torch.optim.AdamW(parameters, 1e-4, fused=True, capturable=device == "cuda")
    text, following = torch.randint(Gpt2.VOCABULARY, (2, batch, Gpt2.LENGTH)).to(device)
    loss = wrap(lambda: F.cross_entropy(model(text).flatten(0, 1), following.flatten()))

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()

    return step


def make_resnet50() -> nn.Sequential:
    net = nn.Sequential(conv_norm(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1))
    inputs = 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            body = nn.Sequential(
                conv_norm(inputs, width, 1), nn.ReLU(inplace=True),
                conv_norm(width, width, 3, stride), nn.ReLU(inplace=True),
                conv_norm(width, 4 * width, 1),
            )  # fmt: skip
            shortcut = nn.Identity() if block else conv_norm(inputs, 4 * width, 1, stride)
            net.append(Residual(body, shortcut, nn.ReLU(inplace=True)))
            inputs = 4 * width
    return net.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000)])


def _pictures(batch: int, side: int, device: str) -> Tensor:
    pictures = torch.rand(batch, 3, side, side, device=device)
    return pictures.contiguous(memory_format=torch.channels_last)


def resnet50(wrap: Wrap, device: str, batch: int = 128) -> Step:
    model = place(make_resnet50(), device, channels_last=True)
    optimizer = torch.optim.SGD(model.parameters(), 0.1, 0.9, weight_decay=1e-4, fused=True)
    images, labels = _pictures(batch, 224, device), torch.randint(1000, (batch,)).to(device)
    return descend(wrap(lambda: F.cross_entropy(model(images), labels)), optimizer)


def make_dcgan64() -> tuple[nn.Module, nn.Module]:
    """The generator and the discriminator."""
    g = nn.Sequential(nn.ConvTranspose2d(100, 512, 4, bias=False))
    for inputs, outputs in ((512, 256), (256, 128), (128, 64), (64, 3)):
        doubling = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False)
        g.extend([nn.BatchNorm2d(inputs), nn.ReLU(inplace=True), doubling])
    d = nn.Sequential(nn.Conv2d(3, 64, 4, 2, 1, bias=False), nn.LeakyReLU(0.2, inplace=True))
    for inputs in (64, 128, 256):
        halving = nn.Conv2d(inputs, 2 * inputs, 4, 2, 1, bias=False)
        d.extend([halving, nn.BatchNorm2d(2 * inputs), nn.LeakyReLU(0.2, inplace=True)])
    return g.append(nn.Tanh()), d.append(nn.Conv2d(512, 1, 4, bias=False))


def dcgan64(wrap: Wrap, device: str, batch: int = 128) -> Step:
    g, d = (place(net, device, channels_last=True) for net in make_dcgan64())
    return gan(wrap, g, d, _pictures(batch, 64, device), (batch, 100, 1, 1))


REAL_SIZE: dict[str, Callable[..., Step]] = {
    build.__name__: build for build in (gpt2, resnet50, dcgan64)
}
