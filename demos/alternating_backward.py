"""The alternating backward passes of pytorch/pytorch#97745, compiled with no `retain_graph`.

    python -m tandem demos/alternating_backward.py [DEVICE]

The generator's loss is differentiated first, which frees its history. Then that of a discriminator
is, which sees `fake.detach()`. docs/alternating_backward.md explains why that works here.
"""

import sys
from collections.abc import Callable

import torch
from torch import Tensor, nn

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
networks = nn.ModuleList(nn.Conv2d(3, 3, 3, padding=1) for _ in range(2)).to(device)
generator, discriminator = networks
picture, truth = torch.rand(2, 1, 3, 32, 32, device=device)


def generate() -> tuple[Tensor, Tensor]:
    fake = generator(picture)
    return fake, (fake - truth).abs().mean()


def judge(fake: Tensor) -> Tensor:
    return discriminator(fake.detach()).mean()


def step(
    generate: Callable[[], tuple[Tensor, Tensor]], judge: Callable[[Tensor], Tensor]
) -> Tensor:
    """Makes both backward passes, and returns all the gradients."""
    networks.zero_grad()
    fake, loss = generate()
    loss.backward()
    judge(fake).backward()  # `fake` requires grad, and its history is freed.
    return torch.cat([parameter.grad.flatten() for parameter in networks.parameters()])


eager = step(generate, judge)
whole, first, second = map(torch.compile, (step, generate, judge))
for name, gradients, regions in [
    ("One region", whole(generate, judge), [whole]),
    ("Two regions", step(first, second), [first, second]),
]:
    breaks = sum(region.stats().graph_breaks for region in regions)
    agree = torch.allclose(gradients, eager, atol=1e-6)
    print(f"{name}: {breaks} graph breaks. The gradients equal eager mode's: {agree}")
print(second.explain())
