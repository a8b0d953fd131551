"""Times a step whose gradients leave during the backward pass, and one whose gradients leave after.

tandemrun --nproc-per-node 2 benchmarks/overlap.py
"""

import time
from collections.abc import Callable

import tandem as torch
from tandem import distributed, nn
from tandem.nn.parallel import DistributedDataParallel

ROUNDS = 8


def make_step(bucket_cap_mb: float, compiled: bool) -> Callable[[], None]:
    layer = nn.TransformerEncoderLayer(512, 8, dropout=0.0, batch_first=True)
    model = DistributedDataParallel(nn.TransformerEncoder(layer, 8), bucket_cap_mb=bucket_cap_mb)
    optimizer, x = torch.optim.AdamW(model.parameters()), torch.randn(8, 128, 512)

    def step() -> None:
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()

    wrapped: Callable[[], None] = torch.compile(step, disable=not compiled)
    return wrapped


def main() -> None:
    distributed.init_process_group("gloo")
    for compiled in (False, True):
        steps = {"during": make_step(25, compiled), "after": make_step(1000, compiled)}
        best = dict.fromkeys(steps, float("inf"))
        for name, step in [*steps.items()] * ROUNDS:
            distributed.barrier()
            start = time.perf_counter()
            step()
            best[name] = min(best[name], time.perf_counter() - start)
        if distributed.get_rank() == 0:
            print(f"{compiled=}:", *(f"{name} {1000 * s:.0f} ms" for name, s in best.items()))


if __name__ == "__main__":
    main()
