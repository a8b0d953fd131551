"""Times single ops over types, shapes and layouts, on Tandem's wheel and on PyTorch.

A case's ratio is PyTorch's time over Tandem's: each side's best of all rounds, with PyTorch
on the faster of MKL and OpenBLAS. It prints the cases under --below, and then a summary.
"""

import argparse
import math
import statistics
import subprocess
import sys
from pathlib import Path

from compare import with_openblas

CASES = Path(__file__).with_name("sweep_cases.py")
FAMILIES = ["products", "batches", "convolutions", "norms", "reductions", "pointwise"]
MULTIPLYING = FAMILIES[:3]

Times = dict[str, float]


def improve(best: Times, output: str) -> None:
    for line in output.splitlines():
        name, ms = line.split("\t")
        best[name] = min(float(ms), best.get(name, math.inf))


def time_family(family: str, args: argparse.Namespace) -> tuple[Times, Times]:
    """Tandem's times and PyTorch's."""
    ours: Times = {}
    theirs: Times = {}
    script = [str(CASES), family, args.only]
    for _ in range(args.rounds):
        improve(ours, subprocess.check_output([sys.executable, "-m", "tandem", *script], text=True))
        improve(theirs, subprocess.check_output([sys.executable, *script], text=True))
        if family in MULTIPLYING:
            # With OpenBLAS preloaded, PyTorch crashes in some batched products.
            environment = with_openblas(args.openblas)
            done = subprocess.run(
                [sys.executable, *script], env=environment, capture_output=True, text=True
            )
            improve(theirs, done.stdout)
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", choices=FAMILIES, help="by default, all")
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--below", type=float, default=0.5, help="the ratio under which to list")
    parser.add_argument("--openblas", type=Path, required=True, help="libopenblas.so.0")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error(f"--rounds must be positive, but is {args.rounds}")
    summary = ["| Family | Cases | Median | Worst | Its case |", "|---|---|---|---|---|"]
    for family in args.families or FAMILIES:
        ours, theirs = time_family(family, args)
        ratios = sorted((theirs[name] / ms, name) for name, ms in ours.items())
        for ratio, name in ratios:
            if ratio < args.below:
                times = f"{ours[name]:.3g} ms against {theirs[name]:.3g}"
                print(f"{ratio:.2f}  {name}: {times}", flush=True)
        if ratios:
            middle = statistics.median(ratio for ratio, _ in ratios)
            worst, name = ratios[0]
            summary.append(f"| {family} | {len(ratios)} | {middle:.2f} | {worst:.2f} | {name} |")
    print("\n".join(summary))


if __name__ == "__main__":
    main()
