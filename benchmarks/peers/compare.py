"""Compares Tandem's training steps with PyTorch's, and prints a Markdown table.

Run it with a Python that has PyTorch; docs/performance.md has the command. A
machine's speed drifts, so the two take turns, and each ratio is the median of
the ratios within rounds.
"""

import argparse
import json
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
STEPS = ROOT / "bazel-bin" / "benchmarks" / "steps"
COLUMNS = [
    "Workload",
    "PyTorch's best",
    "Tandem eager",
    "Tandem compiled",
    "Against PyTorch (range)",
    "Peak MB, eager / compiled",
    "Kernels, eager / compiled",
]


@dataclass
class Round:
    pytorch: dict[str, float]  # Milliseconds, by variant.
    eager: dict[str, float]  # Counters of //benchmarks:steps.
    compiled: dict[str, float]


def run_steps(*flags: str) -> str:
    return subprocess.run([STEPS, *flags], check=True, capture_output=True, text=True).stdout


def time_tandem(workload: str, mode: str, seconds: float) -> dict[str, float]:
    report = run_steps(
        f"--benchmark_filter=^{workload}/{mode}/",
        f"--benchmark_min_time={seconds}s",
        "--benchmark_format=json",
    )
    counters: dict[str, float] = json.loads(report)["benchmarks"][0]
    return counters


def run_rounds(workload: str, count: int, seconds: float) -> list[Round]:
    command = [sys.executable, str(HERE / "time_pytorch.py"), workload]
    rounds = []
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:
        assert peer.stdin and peer.stdout
        for _ in range(count):
            print(seconds, file=peer.stdin, flush=True)
            line = peer.stdout.readline()
            if not line:
                sys.exit(f"PyTorch stopped while timing {workload}")
            eager = time_tandem(workload, "eager", seconds)
            compiled = time_tandem(workload, "compiled", seconds)
            rounds.append(Round(json.loads(line), eager, compiled))
    return rounds


def summarize(workload: str, rounds: list[Round]) -> list[str]:
    medians = {
        name: statistics.median(r.pytorch[name] for r in rounds) for name in rounds[0].pytorch
    }
    best = min(medians, key=lambda name: medians[name])
    ratios = [min(r.pytorch.values()) / r.compiled["median_ms"] for r in rounds]
    last = rounds[-1]
    return [
        f"`{workload}`",
        f"{medians[best]:.3g} ms ({best})",
        f"{statistics.median(r.eager['median_ms'] for r in rounds):.3g} ms",
        f"{statistics.median(r.compiled['median_ms'] for r in rounds):.3g} ms",
        f"**{statistics.median(ratios):.2f}** ({min(ratios):.2f} to {max(ratios):.2f})",
        f"{last.eager['peak_MB']:.3g} / {last.compiled['peak_MB']:.3g}",
        f"{last.compiled['ops']:.0f} / {last.compiled['kernels']:.0f}",
    ]


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="by default, all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1.0, help="for each variant in a round")
    args = parser.parse_args()
    if args.rounds < 1 or not args.seconds > 0:
        parser.error("--rounds and --seconds must be positive")

    subprocess.run([ROOT / "bazelw", "build", "//benchmarks:steps"], cwd=ROOT, check=True)
    listed = run_steps("--benchmark_list_tests").split()
    known = list(dict.fromkeys(name.split("/")[0] for name in listed))
    for workload in args.workloads:
        if workload not in known:
            parser.error(f"there is no workload {workload!r}; choose from {', '.join(known)}")

    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    for workload in args.workloads or known:
        print_row(summarize(workload, run_rounds(workload, args.rounds, args.seconds)))


if __name__ == "__main__":
    main()
