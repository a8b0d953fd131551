"""Times this build's steps beside an earlier one's, as a Markdown table.

benchmarks/compare --against sets it up. A machine's speed can drift by half, which a few
long runs cannot tell from a gain of 2%. So the two take turns in many short runs, and each
speed-up is the median of the ratios within pairs.
"""

import argparse
import json
import math
import subprocess
import sys
from statistics import median

RUN_SECONDS = 0.04


def run(binary: str, *flags: str) -> str:
    result = subprocess.run([binary, *flags], capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{binary} failed:\n{result.stderr}")
    return result.stdout


def step_ms(binary: str, name: str, steps: int) -> float:
    flags = [f"--benchmark_filter=^{name}/", f"--benchmark_min_time={steps}x"]
    report = json.loads(run(binary, *flags, "--benchmark_format=json"))
    return float(report["benchmarks"][0]["median_ms"])


def benchmarks_of(binary: str) -> list[str]:
    """Names such as `seed/eager`."""
    return [name.rsplit("/", 1)[0] for name in run(binary, "--benchmark_list_tests").split()]


def interval(samples: list[float]) -> tuple[float, float]:
    """One that holds the true median 95 times in 100, by the sign test."""
    count = len(samples)
    skipped, tail = 0, 1
    while (tail := tail + math.comb(count, skipped + 1)) <= 0.025 * 2**count:
        skipped += 1
    ordered = sorted(samples)
    return ordered[skipped], ordered[-1 - skipped]


def compare(old: str, new: str, name: str, pairs: int) -> str:
    steps = math.ceil(1000 * RUN_SECONDS / step_ms(new, name, 3))
    before: list[float] = []
    after: list[float] = []
    for pair in range(pairs):
        turns = [(old, before), (new, after)]
        for binary, times in turns if pair % 2 == 0 else reversed(turns):
            times.append(step_ms(binary, name, steps))
    ratios = [a / b for a, b in zip(before, after, strict=True)]
    low, high = interval(ratios)
    return (
        f"| `{name}` | {median(before):.3g} | {median(after):.3g} "
        f"| **{median(ratios):.3f}** ({low:.3f} to {high:.3f}) |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="such as cnn or cnn/eager; by default, all")
    parser.add_argument("--pairs", type=int, default=40)
    parser.add_argument("--old", required=True, help="the earlier //benchmarks:steps")
    parser.add_argument("--new", required=True, help="this one")
    args = parser.parse_args()
    if args.pairs < 6:
        parser.error(f"an interval needs at least 6 pairs, but --pairs is {args.pairs}")
    earlier = benchmarks_of(args.old)
    shared = [name for name in benchmarks_of(args.new) if name in earlier]
    names = []
    for workload in args.workloads:
        matches = [name for name in shared if workload in (name, name.split("/")[0])]
        if not matches:
            parser.error(f"{workload!r} is not in both builds; choose from {', '.join(shared)}")
        names += matches
    print("| Workload | Earlier, ms | This build, ms | Speed-up (95% interval) |")
    print("| --- | --- | --- | --- |", flush=True)
    for name in names or shared:
        print(compare(args.old, args.new, name, args.pairs), flush=True)


if __name__ == "__main__":
    main()
