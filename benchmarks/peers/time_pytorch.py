"""Times one workload in PyTorch, for compare.py.

    time_pytorch.py WORKLOAD DEVICE

It prepares the workload eagerly and under torch.compile, in both memory layouts
where it has convolutions.
"""

import ctypes
import functools
import inspect
import os
import sys
from pathlib import Path

# With a system compiler older than PyTorch's own, Inductor emits scalar code.
_OWN_COMPILER = Path(sys.prefix, "bin", "x86_64-conda-linux-gnu-g++")
if _OWN_COMPILER.exists():
    os.environ.setdefault("CXX", str(_OWN_COMPILER))

import torch  # noqa: E402
from timing import serve  # noqa: E402
from torch._inductor.cpu_vec_isa import pick_vec_isa  # noqa: E402
from workloads import WORKLOADS, Step, Wrap  # noqa: E402


def keep_freed_memory() -> None:
    """Stops glibc from returning memory between steps, which costs page faults."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)


def on_gpu(step: Step) -> Step:
    def whole_step() -> None:
        torch.compiler.cudagraph_mark_step_begin()
        step()
        torch.cuda.synchronize()

    return whole_step


def prepare(name: str, device: str) -> dict[str, Step]:
    build = WORKLOADS[name]
    compiled = functools.partial(
        torch.compile, mode="reduce-overhead" if device == "cuda" else None
    )
    modes: dict[str, Wrap] = {"PyTorch eager": lambda f: f, "torch.compile": compiled}
    layouts: dict[str, dict[str, bool]] = {"": {}}
    if "channels_last" in inspect.signature(build).parameters:
        layouts[", channels-last"] = {"channels_last": True}
    variants = {}
    for mode, wrap in modes.items():
        for layout, options in layouts.items():
            torch.manual_seed(0)
            step = build(wrap, device, **options)
            step = on_gpu(step) if device == "cuda" else step
            try:
                for _ in range(3):
                    step()
            except RuntimeError as error:
                cause = str(error).splitlines()[0]
                print(f"{name}: {mode}{layout} fails: {cause}", file=sys.stderr)
            else:
                variants[mode + layout] = step
    return variants


def main() -> None:
    workload, device = sys.argv[1:]
    keep_freed_memory()
    if device == "cpu" and not pick_vec_isa():
        sys.exit("Inductor cannot vectorize with this compiler, which would be unfair")
    serve(prepare(workload, device))


if __name__ == "__main__":
    main()
