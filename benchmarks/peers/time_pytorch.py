"""Times one workload in one of PyTorch's modes, for compare.py.

    time_pytorch.py WORKLOAD MODE DEVICE WAIT_EVERY PRECISION [--compile_only]

It tries both memory layouts if the workload offers them. With --compile_only it runs a
step, which fills Inductor's cache on disk for a later process, and ends.
"""

import functools
import inspect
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
from full_size import FULL_SIZE  # noqa: E402
from models import MODELS  # noqa: E402
from real_size import REAL_SIZE  # noqa: E402
from timing import Step, Timer, answer, keep_freed_memory  # noqa: E402
from torch._inductor.cpu_vec_isa import pick_vec_isa  # noqa: E402
from workloads import WORKLOADS, Wrap  # noqa: E402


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


def prepare(
    name: str, wraps: list[Wrap], device: str, finish: Callable[[Step], Step]
) -> list[Step]:
    """A step for each layout that works. If none does, raises the first error."""
    build = (WORKLOADS | MODELS | (FULL_SIZE if device == "cpu" else REAL_SIZE))[name]
    layouts: list[dict[str, bool]] = [{}]
    if "channels_last" in inspect.signature(build).parameters:
        layouts.append({"channels_last": True})
    steps, errors = [], []
    for layout in layouts:
        for wrap in wraps:
            torch.manual_seed(0)
            try:
                steps.append(finish(build(wrap, device, **layout)))
                break
            except torch.cuda.OutOfMemoryError:
                raise  # Another way to compile would not help.
            except (RuntimeError, AssertionError) as error:  # Inductor raises both.
                errors.append(error)
    if not steps:
        raise errors[0]
    return steps


def main() -> None:
    workload, mode, device, wait_every, precision, *flags = sys.argv[1:]
    keep_freed_memory()
    if device == "cpu" and mode != "PyTorch eager" and not pick_vec_isa():
        sys.exit("Inductor cannot vectorize with this compiler, which would be unfair")
    if hasattr(torch._dynamo.config, "trace_autograd_ops"):  # Older versions break the graph.
        torch._dynamo.config.trace_autograd_ops = True  # For the gradient penalty.
    torch._dynamo.config.recompile_limit = 64  # The layouts share their functions' code.
    timer = Timer(int(wait_every), torch.cuda.synchronize) if device == "cuda" else Timer()
    wraps, wrap_step = MODES[device][mode]
    if precision == "bfloat16":
        wraps = [under_autocast(wrap, device) for wrap in wraps]

    def run_once(step: Step) -> Step:
        step()
        return step

    def warmed_up(step: Step) -> Step:
        step = wrap_step(step)
        timer.warm_up(step)
        return step

    if flags == ["--compile_only"]:
        prepare(workload, wraps, device, run_once)
        answer({})
    else:
        torch.backends.cudnn.benchmark = True
        timer.serve(lambda: prepare(workload, wraps, device, warmed_up))


if __name__ == "__main__":
    main()
