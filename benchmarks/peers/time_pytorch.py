"""Times one workload in PyTorch, for compare.py.

    time_pytorch.py WORKLOAD DEVICE WAIT_EVERY PRECISION

It prepares the workload eagerly and under torch.compile, in both memory layouts
where it has convolutions. On a GPU it also captures each of those as one graph.
"""

import ctypes
import functools
import inspect
import itertools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

# With a system compiler older than PyTorch's own, Inductor emits scalar code.
_OWN_COMPILER = Path(sys.prefix, "bin", "x86_64-conda-linux-gnu-g++")
if _OWN_COMPILER.exists():
    os.environ.setdefault("CXX", str(_OWN_COMPILER))

# A preloaded OpenBLAS is for this process, and not for the compilers that it starts.
os.environ.pop("LD_PRELOAD", None)

import torch  # noqa: E402
from models import MODELS  # noqa: E402
from timing import Timer  # noqa: E402
from torch._inductor.cpu_vec_isa import pick_vec_isa  # noqa: E402
from workloads import WORKLOADS, Step, Wrap  # noqa: E402


def keep_freed_memory() -> None:
    """Stops glibc from returning memory between steps, which costs page faults."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)


def marked(step: Step) -> Step:
    """Tells torch.compile's own CUDA graphs where a step begins."""

    def whole_step() -> None:
        torch.compiler.cudagraph_mark_step_begin()
        step()

    return whole_step


def captured(step: Step) -> Step:
    """The whole step as one CUDA graph, which runs no Python when it is replayed."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()

    def replay(_owner_of_the_tensors: Step = step) -> None:
        graph.replay()

    return replay


def unchanged(f: Callable[..., Any]) -> Callable[..., Any]:
    return f


def compilers(options: dict[str, bool]) -> list[Wrap]:
    """Inductor's own choice of layouts fails on some images of one channel."""
    return [
        functools.partial(torch.compile, options=options | fallback)
        for fallback in ({}, {"layout_optimization": False})
    ]


# For each device and mode: the ways to wrap the losses, of which the first that works is
# taken, and what to do to the whole step.
MODES: dict[str, dict[str, tuple[list[Wrap], Wrap]]] = {
    "cpu": {
        "PyTorch eager": ([unchanged], unchanged),
        "torch.compile": (compilers({}), unchanged),
    },
    "cuda": {
        "PyTorch eager": ([unchanged], unchanged),
        "PyTorch graph": ([unchanged], captured),
        "torch.compile graph": (compilers({}), captured),
        "torch.compile": (compilers({"triton.cudagraphs": True}), marked),  # reduce-overhead
    },
}


def under_autocast(wrap: Wrap, device: str) -> Wrap:
    """A CUDA graph must not capture autocast's cache of weights."""
    autocast = torch.autocast(device, torch.bfloat16, cache_enabled=False)
    return lambda f: wrap(autocast(f))


def prepare(name: str, device: str, precision: str, timer: Timer) -> dict[str, Step]:
    build = (WORKLOADS | MODELS)[name]
    layouts: dict[str, dict[str, bool]] = {"": {}}
    if "channels_last" in inspect.signature(build).parameters:
        layouts[", channels-last"] = {"channels_last": True}
    variants = {}
    for (mode, (wraps, finish)), layout in itertools.product(MODES[device].items(), layouts):
        for wrap in wraps:
            torch.manual_seed(0)
            try:
                mixed = under_autocast(wrap, device) if precision == "bfloat16" else wrap
                step = finish(build(mixed, device, **layouts[layout]))
                outcome = f"takes {timer.median_ms(step, 0):.3g} ms"
                variants[mode + layout] = step
            except (RuntimeError, AssertionError) as error:  # Inductor raises both.
                outcome = f"fails: {str(error).splitlines()[0]}"
            print(f"{name}: {mode}{layout} {outcome}", file=sys.stderr, flush=True)
            if mode + layout in variants:
                break
    return variants


def main() -> None:
    workload, device, wait_every, precision = sys.argv[1:]
    keep_freed_memory()
    if device == "cpu" and not pick_vec_isa():
        sys.exit("Inductor cannot vectorize with this compiler, which would be unfair")
    torch.backends.cudnn.benchmark = True
    torch._dynamo.config.trace_autograd_ops = True  # For the gradient penalty.
    torch._dynamo.config.recompile_limit = 64  # The variants share their functions' code.
    timer = Timer(int(wait_every), torch.cuda.synchronize) if device == "cuda" else Timer()
    timer.serve(prepare(workload, device, precision, timer))


if __name__ == "__main__":
    main()
