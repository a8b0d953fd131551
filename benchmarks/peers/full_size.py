"""The twins of benchmarks/full_size.h, in PyTorch.

The builders have the same form as those of workloads.py.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from models import Block, Residual, classify, gpt
from real_size import make_dcgan64, make_resnet50
from timing import Step
from torch import Tensor, nn
from workloads import Wrap, adam, descend, gan, place


def gpt2(wrap: Wrap, device: str) -> Step:
    """GPT-2 small, with an untied head, on 4 sequences of 64 tokens."""
    return gpt(wrap, device, batch=4, length=64, width=768, heads=12, layers=12, vocabulary=50257)


def vit(
    wrap: Wrap,
    device: str,
    batch: int = 4,
    side: int = 224,
    width: int = 384,
    heads: int = 6,
    layers: int = 12,
) -> Step:
    """ViT-S/16, with the mean of the tokens in place of a class token."""
    patches, places = nn.Conv2d(3, width, 16, 16), nn.Embedding((side // 16) ** 2, width)
    body = nn.Sequential(
        *(Block(width, heads, is_causal=False) for _ in range(layers)), nn.LayerNorm(width)
    )
    head = nn.Linear(width, 1000)
    model = nn.ModuleList([patches, places, body, head]).to(device)
    images, labels = (
        torch.rand(batch, 3, side, side, device=device),
        torch.randint(1000, (batch,), device=device),
    )

    def loss() -> Tensor:
        tokens = patches(images).flatten(2).transpose(1, 2) + places.weight
        return F.cross_entropy(head(body(tokens).mean(1)), labels)

    return descend(wrap(loss), adam(model))


def resnet50(wrap: Wrap, device: str, channels_last: bool = False) -> Step:
    body = list(make_resnet50())[:-3]
    return classify(wrap, device, channels_last, body, 2048, (4, 3, 224, 224))


def dcgan64(wrap: Wrap, device: str, channels_last: bool = False, batch: int = 32) -> Step:
    g, d = (place(net, device, channels_last) for net in make_dcgan64())
    return gan(wrap, g, d, torch.rand(batch, 3, 64, 64, device=device), (batch, 100, 1, 1))


def unet(
    wrap: Wrap,
    device: str,
    channels_last: bool = False,
    batch: int = 8,
    side: int = 32,
    width: int = 128,
) -> Step:
    """A diffusion model's denoiser in two levels: group norm, SiLU and a skip connection."""

    def block(inputs: int, outputs: int) -> nn.Module:
        body = nn.Sequential(
            nn.GroupNorm(32, inputs),
            nn.SiLU(),
            nn.Conv2d(inputs, outputs, 3, padding=1),
            nn.GroupNorm(32, outputs),
            nn.SiLU(),
            nn.Dropout(0.1),
            nn.Conv2d(outputs, outputs, 3, padding=1),
        )
        return Residual(
            body,
            nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1),
            nn.Identity(),
        )

    w = width
    enter = nn.Sequential(nn.Conv2d(3, w, 3, padding=1), block(w, w))
    below = nn.Sequential(
        nn.Conv2d(w, w, 3, 2, 1), block(w, 2 * w), block(2 * w, 2 * w), nn.Upsample(scale_factor=2)
    )
    leave = nn.Sequential(
        block(3 * w, w), nn.GroupNorm(32, w), nn.SiLU(), nn.Conv2d(w, 3, 3, padding=1)
    )
    model = place(nn.ModuleList([enter, below, leave]), device, channels_last)
    images = torch.rand(batch, 3, side, side, device=device)

    def loss() -> Tensor:
        noise = torch.randn_like(images)
        skip = enter(0.8 * images + 0.6 * noise)
        return F.mse_loss(leave(torch.cat([below(skip), skip], 1)), noise)

    return descend(wrap(loss), adam(model))


def sac(wrap: Wrap, device: str, batch: int = 256, width: int = 256) -> Step:
    """Soft actor-critic at its paper's sizes: twin critics, their targets and a policy."""

    def mlp(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(
            nn.Linear(inputs, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, outputs),
        )

    actor = mlp(17, 12).to(device)
    critics, targets = (nn.ModuleList([mlp(23, 1), mlp(23, 1)]).to(device) for _ in range(2))
    states, following, actions, rewards = (
        torch.rand(batch, n, device=device) for n in (17, 17, 6, 1)
    )

    def value(pair: nn.ModuleList, seen: Tensor) -> Tensor:
        mean, log_std = actor(seen).chunk(2, 1)
        noise = torch.randn_like(mean)
        action = (mean + log_std.clamp(-5, 2).exp() * noise).tanh()
        log_prob = (
            -0.5 * noise.square() - log_std.clamp(-5, 2) - (1 - action.square() + 1e-6).log()
        ).sum(1, keepdim=True)
        both = torch.cat([seen, action], 1)
        return torch.minimum(pair[0](both), pair[1](both)) - 0.2 * log_prob

    def critic_loss() -> Tensor:
        with torch.no_grad():
            goal = rewards + 0.99 * value(targets, following)
        both = torch.cat([states, actions], 1)
        return F.mse_loss(critics[0](both), goal) + F.mse_loss(critics[1](both), goal)

    update_critics = descend(wrap(critic_loss), adam(critics))
    update_actor = descend(wrap(lambda: -value(critics, states).mean()), adam(actor))

    def step() -> None:
        update_critics()
        critics.requires_grad_(False)
        update_actor()
        critics.requires_grad_(True)
        with torch.no_grad():
            torch._foreach_lerp_(list(targets.parameters()), list(critics.parameters()), 0.005)

    return step


FULL_SIZE: dict[str, Callable[..., Step]] = {
    build.__name__: build for build in (gpt2, vit, resnet50, dcgan64, unet, sac)
}
