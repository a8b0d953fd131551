"""Times one workload in PyTorch, for compare.py.

    time_pytorch.py WORKLOAD

It prepares the workload eagerly and under torch.compile, in both memory layouts
where it has convolutions. Then, for each number of seconds that it reads from
standard input, it prints the median step of each variant as a line of JSON.
"""

import ctypes
import inspect
import json
import os
import statistics
import sys
import time
from pathlib import Path

# With a system compiler older than PyTorch's own, Inductor emits scalar code.
_OWN_COMPILER = Path(sys.prefix, "bin", "x86_64-conda-linux-gnu-g++")
if _OWN_COMPILER.exists():
    os.environ.setdefault("CXX", str(_OWN_COMPILER))

import torch  # noqa: E402
from torch._inductor.cpu_vec_isa import pick_vec_isa  # noqa: E402
from workloads import WORKLOADS, Step, Wrap  # noqa: E402


def keep_freed_memory() -> None:
    """Stops glibc from returning memory between steps, which costs page faults."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)


def median_ms(step: Step, seconds: float) -> float:
    for _ in range(3):
        step()
    times: list[float] = []
    total = 0.0
    while len(times) < 7 or total < seconds:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
        total += times[-1]
    return statistics.median(times) * 1e3


def prepare(name: str) -> dict[str, Step]:
    build = WORKLOADS[name]
    modes: dict[str, Wrap] = {"eager": lambda f: f, "compiled": torch.compile}
    layouts: dict[str, dict[str, bool]] = {"": {}}
    if "channels_last" in inspect.signature(build).parameters:
        layouts[", channels-last"] = {"channels_last": True}
    variants = {}
    for mode, wrap in modes.items():
        for layout, options in layouts.items():
            torch.manual_seed(0)
            step = build(wrap, "cpu", **options)
            try:
                step()
            except RuntimeError as error:
                cause = str(error).splitlines()[0]
                print(f"{name}: PyTorch {mode}{layout} fails: {cause}", file=sys.stderr)
            else:
                variants[mode + layout] = step
    return variants


def main() -> None:
    keep_freed_memory()
    if not pick_vec_isa():
        sys.exit("Inductor cannot vectorize with this compiler, which would be unfair")
    variants = prepare(sys.argv[1])
    for seconds in sys.stdin:
        row = {name: median_ms(step, float(seconds)) for name, step in variants.items()}
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
