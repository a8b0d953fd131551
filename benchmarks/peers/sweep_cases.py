"""Times one family of single ops, eagerly, on whichever `torch` it is given.

    sweep_cases.py FAMILY [PATTERN]

Each case is a forward and a backward pass, unless its name ends in "forward". It prints a
line for each: the name, a tab, and its best time in milliseconds.
"""

import functools
import itertools
import re
import sys
import time
from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from timing import Step, keep_freed_memory
from torch import Tensor

Shape = tuple[int, ...]
Make = Callable[[Shape], Tensor]  # Gives random values that require grad.
Case = tuple[str, Callable[[], Step]]

TYPES = ["float32", "bfloat16", "float16", "float64"]
SECONDS = 0.02


def train(f: Callable[..., Tensor], *operands: Tensor) -> Step:
    gradient = torch.randn_like(f(*operands))
    return lambda: torch.autograd.grad(f(*operands), operands, gradient)


def infer(f: Callable[..., Tensor], *operands: Tensor) -> Step:
    detached = [operand.detach() for operand in operands]
    return lambda: f(*detached)


def case(name: str, f: Callable[..., Tensor], *operands: Callable[[], Tensor]) -> Case:
    run = infer if name.endswith("forward") else train
    return name, lambda: run(f, *(make().detach().requires_grad_() for make in operands))


def in_layouts(make: Make, shape: Shape) -> Iterator[tuple[str, Callable[[], Tensor]]]:
    """Contiguous, and with dimension 1 innermost or, for a matrix, outermost."""
    yield f"{list(shape)}", lambda: make(shape)
    if len(shape) == 2:
        yield f"{list(shape)} transposed", lambda: make(shape[::-1]).t()
    elif len(shape) == 4:
        yield (
            f"{list(shape)} channels-last",
            lambda: make(shape).contiguous(memory_format=torch.channels_last),
        )


def products(make: Make) -> Iterator[Case]:
    sizes = [(1, 2048, 2048), (4, 1024, 4096), (8, 2048, 2048), (24, 1024, 2048), (64, 64, 64)]
    sizes += [(256, 512, 512), (1000, 300, 77), (16384, 32, 32), (16, 16384, 16), (4096, 512, 1)]
    sizes += [(1024, 1, 1024), (8192, 3, 64)]
    for (m, k, n), passes in itertools.product(sizes, ["", " forward"]):
        for layout, right in in_layouts(make, (k, n)):
            left = functools.partial(make, (m, k))
            yield case(f"matmul [{m}, {k}] {layout}{passes}", torch.matmul, left, right)


def batches(make: Make) -> Iterator[Case]:
    for b, m, k, n in [(48, 64, 64, 64), (1024, 8, 8, 8), (96, 1, 64, 256), (4, 256, 64, 256)]:
        left, right = (functools.partial(make, shape) for shape in [(b, m, k), (b, k, n)])
        yield case(f"bmm [{b}, {m}, {k}] [{b}, {k}, {n}]", torch.bmm, left, right)
    for shape in [(4, 8, 128, 64), (32, 4, 16, 16), (1, 4, 512, 32)]:
        heads = [functools.partial(make, shape)] * 3
        yield case(f"attention {list(shape)}", F.scaled_dot_product_attention, *heads)


def convolutions(make: Make) -> Iterator[Case]:
    # The input, the output channels, the kernel, the stride, the dilation and the groups.
    layers = [
        ((8, 64, 28, 28), 64, 3, 1, 1, 1),
        ((8, 64, 28, 28), 128, 3, 2, 1, 1),
        ((4, 256, 7, 7), 256, 3, 1, 1, 1),
        ((8, 128, 14, 14), 256, 1, 1, 1, 1),
        ((8, 128, 14, 14), 256, 1, 2, 1, 1),
        ((4, 3, 96, 96), 32, 7, 2, 1, 1),
        ((4, 3, 96, 96), 192, 16, 16, 1, 1),
        ((32, 1, 28, 28), 16, 5, 1, 1, 1),
        ((16, 8, 32, 32), 8, 3, 1, 1, 1),
        ((16, 16, 16, 16), 32, 5, 1, 1, 1),
        ((4, 32, 48, 48), 3, 3, 1, 1, 1),
        ((4, 64, 28, 28), 64, 3, 1, 2, 1),
        ((4, 128, 28, 28), 128, 3, 1, 1, 32),
        ((4, 128, 14, 14), 128, 3, 1, 1, 2),
        ((8, 96, 28, 28), 96, 3, 1, 1, 96),
        ((8, 96, 14, 14), 96, 7, 1, 1, 96),
        ((8, 32, 28, 28), 64, 3, 1, 1, 32),
    ]
    for shape, out, kernel, stride, dilation, groups in layers:
        padding = dilation * (kernel // 2) if kernel != stride else 0
        conv = functools.partial(
            F.conv2d, stride=stride, padding=padding, dilation=dilation, groups=groups
        )
        weight = functools.partial(make, (out, shape[1] // groups, kernel, kernel))
        for layout, images in in_layouts(make, shape):
            name = f"conv2d {layout} to {out}, k{kernel} s{stride} d{dilation} g{groups}"
            yield case(name, conv, images, weight)
    others: list[tuple[str, Callable[..., Tensor], Shape, Shape]] = [
        ("conv1d", F.conv1d, (8, 64, 512), (64, 64, 5)),
        ("conv1d", F.conv1d, (4, 1, 8000), (32, 1, 64)),
        (
            "conv_transpose2d",
            functools.partial(F.conv_transpose2d, stride=2),
            (8, 64, 14, 14),
            (64, 32, 4, 4),
        ),
    ]
    for name, f, signal, filters in others:
        operands = (functools.partial(make, each) for each in (signal, filters))
        yield case(f"{name} {list(signal)} {list(filters)}", f, *operands)


def norms(make: Make) -> Iterator[Case]:
    def batch_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        return F.batch_norm(x, None, None, w, b, training=True)

    by_channels: dict[str, Callable[..., Tensor]] = {
        "batch_norm": batch_norm,
        "group_norm": lambda x, w, b: F.group_norm(x, 8, w, b),
        "instance_norm": lambda x, w, b: F.instance_norm(x, weight=w, bias=b),
    }
    images = [(8, 64, 32, 32), (64, 512, 4, 4), (2, 8, 192, 192), (32, 24, 7, 7)]
    for (name, f), shape in itertools.product(by_channels.items(), images):
        scales = [functools.partial(make, shape[1:2])] * 2
        for layout, x in in_layouts(make, shape):
            yield case(f"{name} {layout}", f, x, *scales)
    by_rows: dict[str, Callable[..., Tensor]] = {
        "batch_norm": batch_norm,
        "layer_norm": lambda x, w, b: F.layer_norm(x, w.shape, w, b),
        "rms_norm": lambda x, w, b: F.rms_norm(x, w.shape, w) + b,
    }
    for (name, f), rows in itertools.product(
        by_rows.items(), [(512, 768), (16384, 16), (8, 32768)]
    ):
        scales = [functools.partial(make, rows[1:])] * 2
        yield case(f"{name} {list(rows)}", f, functools.partial(make, rows), *scales)


def reductions(make: Make) -> Iterator[Case]:
    ops = ["sum", "mean", "amax", "var", "logsumexp", "softmax", "log_softmax", "cumsum", "argmax"]
    shapes = [(512, 1024), (65536, 8), (8, 65536), (16, 64, 24, 24)]
    for op, shape in itertools.product(ops, shapes):
        for (layout, x), dim in itertools.product(
            in_layouts(make, shape), [1, -1 if shape[2:] else 0]
        ):
            name = f"{op}({dim}) {layout}{' forward' if op == 'argmax' else ''}"
            yield case(name, functools.partial(getattr(torch, op), dim=dim), x)


def pointwise(make: Make) -> Iterator[Case]:
    x = functools.partial(make, (512, 1024))
    activations = ["relu", "leaky_relu", "relu6", "elu", "selu", "gelu", "silu", "mish", "softplus"]
    for name in [*activations, "hardswish", "hardsigmoid", "logsigmoid", "glu", "dropout"]:
        yield case(name, getattr(F, name), x)
    for name in ["sigmoid", "tanh", "exp", "erf", "sin"]:
        yield case(name, getattr(torch, name), x)
    for name in ["log", "sqrt"]:
        yield case(name, getattr(torch, name), lambda: x().abs())
    for name in ["mse_loss", "l1_loss", "smooth_l1_loss", "binary_cross_entropy_with_logits"]:
        yield case(name, getattr(F, name), x, x)
    for rows, classes in [(512, 1024), (32768, 10)]:
        loss = functools.partial(F.cross_entropy, target=torch.randint(classes, (rows,)))
        logits = functools.partial(make, (rows, classes))
        yield case(f"cross_entropy [{rows}, {classes}]", loss, logits)


FAMILIES = {
    family.__name__: family
    for family in (products, batches, convolutions, norms, reductions, pointwise)
}


def best_ms(step: Step) -> float:
    """Of three runs or more, unless they are slow."""
    times: list[float] = []
    while sum(times) < SECONDS or (len(times) < 3 and sum(times) < 5 * SECONDS):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return min(times) * 1e3


def main() -> None:
    family, pattern = FAMILIES[sys.argv[1]], sys.argv[2] if sys.argv[2:] else ""
    keep_freed_memory()
    for dtype in TYPES:
        for name, prepare in family(functools.partial(torch.randn, dtype=getattr(torch, dtype))):
            if re.search(pattern, full_name := f"{dtype} {name}"):
                print(f"{full_name}\t{best_ms(prepare())}", flush=True)


if __name__ == "__main__":
    main()
