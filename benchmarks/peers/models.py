"""The workloads that are common models, in PyTorch.

The builders have the same form as those of workloads.py. Their keyword
arguments are the sizes; the defaults are the benchmark's.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from timing import Step
from torch import Tensor, nn
from workloads import Wrap, adam, descend, place


class Block(nn.Module):
    def __init__(self, width: int, heads: int, is_causal: bool = True) -> None:
        super().__init__()
        self.heads, self.is_causal = heads, is_causal
        self.norm, self.qkv, self.out = (
            nn.LayerNorm(width),
            nn.Linear(width, 3 * width),
            nn.Linear(width, width),
        )
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (
            part.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for part in self.qkv(self.norm(x)).chunk(3, 2)
        )
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=self.is_causal)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


def gpt(
    wrap: Wrap,
    device: str,
    batch: int = 12,
    length: int = 64,
    width: int = 128,
    heads: int = 4,
    layers: int = 4,
    vocabulary: int = 65,
) -> Step:
    """A character-level GPT at the sizes that nanoGPT suggests for a laptop."""
    tokens, places = nn.Embedding(vocabulary, width), nn.Embedding(length, width)
    body = nn.Sequential(
        *(Block(width, heads) for _ in range(layers)),
        nn.LayerNorm(width),
        nn.Linear(width, vocabulary),
    )
    model = nn.ModuleList([tokens, places, body]).to(device)
    text, following = torch.randint(vocabulary, (2, batch, length), device=device)

    def loss() -> Tensor:
        logits = body(tokens(text) + places(torch.arange(length, device=device)))
        return F.cross_entropy(logits.flatten(0, 1), following.flatten())

    return descend(wrap(loss), adam(model))


def gpt_long(wrap: Wrap, device: str) -> Step:
    """Long sequences and a real vocabulary: attention and the loss dominate."""
    return gpt(wrap, device, batch=1, length=1024, width=128, heads=4, layers=2, vocabulary=8192)


class Residual(nn.Module):
    def __init__(self, body: nn.Module, shortcut: nn.Module, after: nn.Module) -> None:
        super().__init__()
        self.body, self.shortcut, self.after = body, shortcut, after

    def forward(self, x: Tensor) -> Tensor:
        return self.after(self.body(x) + self.shortcut(x))


def conv_norm(
    inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1
) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


def classify(
    wrap: Wrap,
    device: str,
    channels_last: bool,
    layers: list[nn.Module],
    width: int,
    shape: tuple[int, ...],
) -> Step:
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 10)
    model = place(nn.Sequential(*layers, *head), device, channels_last)
    images, labels = torch.rand(shape, device=device), torch.randint(10, shape[:1], device=device)
    return descend(wrap(lambda: F.cross_entropy(model(images), labels)), adam(model))


def resnet(
    wrap: Wrap,
    device: str,
    channels_last: bool = False,
    batch: int = 32,
    side: int = 32,
    width: int = 32,
) -> Step:
    """Three stages of two residual blocks on CIFAR-sized pictures."""
    layers, inputs = [conv_norm(3, width, 3), nn.ReLU()], width
    for outputs in (width, width, 2 * width, 2 * width, 4 * width, 4 * width):
        stride = outputs // inputs
        body = nn.Sequential(
            conv_norm(inputs, outputs, 3, stride), nn.ReLU(), conv_norm(outputs, outputs, 3)
        )
        layers.append(
            Residual(
                body, nn.Identity() if stride == 1 else conv_norm(inputs, outputs, 1, 2), nn.ReLU()
            )
        )
        inputs = outputs
    return classify(wrap, device, channels_last, layers, inputs, (batch, 3, side, side))


def mobilenet(
    wrap: Wrap,
    device: str,
    channels_last: bool = False,
    batch: int = 32,
    side: int = 64,
    width: int = 24,
) -> Step:
    """Inverted residual blocks: 1x1 and depthwise convolutions, bound by memory."""
    layers, inputs = [conv_norm(3, width, 3, 2), nn.SiLU()], width
    for outputs in (width, 2 * width, 2 * width, 4 * width, 4 * width):
        wide = 4 * inputs
        body = nn.Sequential(
            conv_norm(inputs, wide, 1),
            nn.SiLU(),
            conv_norm(wide, wide, 3, outputs // inputs, wide),
            nn.SiLU(),
            conv_norm(wide, outputs, 1),
        )
        layers.append(Residual(body, nn.Identity(), nn.Identity()) if outputs == inputs else body)
        inputs = outputs
    return classify(wrap, device, channels_last, layers, inputs, (batch, 3, side, side))


def pix2pix(
    wrap: Wrap,
    device: str,
    channels_last: bool = False,
    batch: int = 1,
    side: int = 128,
    width: int = 32,
) -> Step:
    """One picture at a time through a residual generator and a patch critic, with instance norm."""

    def same(inputs: int, outputs: int, kernel: int) -> nn.Module:
        return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, padding_mode="reflect")

    def normed(conv: nn.Module, channels: int, after: nn.Module) -> nn.Module:
        return nn.Sequential(conv, nn.InstanceNorm2d(channels), after)

    w = width
    blocks = [
        Residual(
            nn.Sequential(
                normed(same(4 * w, 4 * w, 3), 4 * w, nn.ReLU()),
                normed(same(4 * w, 4 * w, 3), 4 * w, nn.Identity()),
            ),
            nn.Identity(),
            nn.Identity(),
        )
        for _ in range(3)
    ]
    g = nn.Sequential(
        normed(same(3, w, 7), w, nn.ReLU()),
        normed(nn.Conv2d(w, 2 * w, 3, 2, 1), 2 * w, nn.ReLU()),
        normed(nn.Conv2d(2 * w, 4 * w, 3, 2, 1), 4 * w, nn.ReLU()),
        *blocks,
        normed(nn.ConvTranspose2d(4 * w, 2 * w, 3, 2, 1, 1), 2 * w, nn.ReLU()),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        normed(same(2 * w, w, 3), w, nn.ReLU()),
        same(w, 3, 7),
        nn.Tanh(),
    )
    d = nn.Sequential(
        nn.Conv2d(6, w, 4, 2, 1),
        nn.LeakyReLU(0.2),
        normed(nn.Conv2d(w, 2 * w, 4, 2, 1), 2 * w, nn.LeakyReLU(0.2)),
        normed(nn.Conv2d(2 * w, 4 * w, 4, 2, 1), 4 * w, nn.LeakyReLU(0.2)),
        nn.Conv2d(4 * w, 1, 4, 1, 1),
    )
    g, d = place(g, device, channels_last), place(d, device, channels_last)
    g_optimizer, d_optimizer = adam(g), adam(d)
    given, wanted = torch.rand(2, batch, 3, side, side, device=device)

    def miss(picture: Tensor, label: float) -> Tensor:
        return (d(torch.cat([given, picture], 1)) - label).square().mean()

    generate = wrap(lambda: g(given))
    d_loss = wrap(lambda fake: miss(wanted, 1) + miss(fake, 0))
    g_loss = wrap(lambda fake: miss(fake, 1) + 100 * F.l1_loss(fake, wanted))

    def step() -> None:
        fake = generate()
        descend(lambda: d_loss(fake.detach()), d_optimizer)()
        d.requires_grad_(False)
        descend(lambda: g_loss(fake), g_optimizer)()
        d.requires_grad_(True)

    return step


def lstm(
    wrap: Wrap,
    device: str,
    batch: int = 20,
    length: int = 35,
    width: int = 200,
    vocabulary: int = 1000,
) -> Step:
    """A two-layer LSTM language model. PyTorch runs the recurrence in oneDNN or cuDNN."""
    tokens, layers, head = (
        nn.Embedding(vocabulary, width),
        nn.LSTM(width, width, 2),
        nn.Linear(width, vocabulary),
    )
    model = nn.ModuleList([tokens, layers, head]).to(device)
    text, following = torch.randint(vocabulary, (2, length, batch), device=device)
    return descend(
        wrap(
            lambda: F.cross_entropy(
                head(layers(tokens(text))[0]).flatten(0, 1), following.flatten()
            )
        ),
        adam(model),
    )


MODELS: dict[str, Callable[..., Step]] = {
    build.__name__: build for build in (gpt, gpt_long, lstm, resnet, mobilenet, pix2pix)
} | {"lstm_layer": lstm}
