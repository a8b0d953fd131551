"""Compares Tandem's training steps with PyTorch's and JAX's, as a Markdown table.

On the CPU, PyTorch runs on MKL, as most users have it, and on OpenBLAS. The speed-up is
over the fastest peer of all, and the next column leaves OpenBLAS out.

benchmarks/compare sets it up. A machine's speed drifts, so all take turns, and each
side's best round counts: noise only ever slows one.
"""

import argparse
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
ON_OPENBLAS = " on OpenBLAS"
PYTORCH = ["PyTorch eager", "torch.compile"]
PEERS = {
    "cpu": [*PYTORCH, *(name + ON_OPENBLAS for name in PYTORCH), "JAX"],
    "cuda": [*PYTORCH, "PyTorch graph", "torch.compile graph"],
}
OURS = ["Tandem eager", "Tandem compiled"]
OTHER_COLUMNS = [
    "First step",
    "Peak MB, eager / compiled",
    "Kernels, eager / compiled",
]


@dataclass
class Round:
    peers: dict[str, float]  # Milliseconds, each in its better layout.
    eager: dict[str, float]  # Counters of //benchmarks:steps.
    compiled: dict[str, float]

    def times(self) -> dict[str, float]:
        ours = {"Tandem eager": self.eager, "Tandem compiled": self.compiled}
        return self.peers | {name: counters["median_ms"] for name, counters in ours.items()}


def run_steps(args: argparse.Namespace, *flags: str) -> str:
    shared = [f"--{name}={getattr(args, name)}" for name in ("device", "wait_every", "precision")]
    command = [args.steps, *shared, *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{args.steps} failed:\n{result.stderr}")
    return result.stdout


def time_tandem(args: argparse.Namespace, name: str) -> dict[str, float]:
    report = run_steps(
        args,
        f"--benchmark_filter=^{name}/",
        f"--benchmark_min_time={args.seconds}s",
        "--benchmark_format=json",
    )
    counters: dict[str, float] = json.loads(report)["benchmarks"][0]
    return counters


def with_openblas(library: Path) -> dict[str, str]:
    """An environment in which OpenBLAS takes MKL's place. On AMD's processors it is faster."""
    # These two would override its choice of kernels for this processor.
    kept = os.environ.keys() - {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}
    own = Path(sys.prefix, "lib")
    # PyTorch's OpenMP comes first, so that both libraries share one pool of threads.
    preload = {"LD_LIBRARY_PATH": str(own), "LD_PRELOAD": f"{own / 'libomp.so'}:{library}"}
    return {name: os.environ[name] for name in kept} | preload


def check_preload(library: Path) -> None:
    """The loader only warns if a preload fails, so ask MKL whether it still multiplies."""

    def calls_mkl(environment: dict[str, str]) -> bool:
        product = "import torch; x = torch.ones(200, 200); assert (x @ x)[0, 0] == 200"
        verbose = environment | {"MKL_VERBOSE": "1"}
        return b"SGEMM" in subprocess.check_output([sys.executable, "-c", product], env=verbose)

    if not calls_mkl(dict(os.environ)):
        sys.exit("PyTorch does not multiply with MKL; is another BLAS in LD_PRELOAD?")
    if calls_mkl(with_openblas(library)):
        sys.exit(f"PyTorch still multiplies with MKL when {library} is preloaded")


def time_peer(peer: subprocess.Popen[str], suffix: str, seconds: float) -> dict[str, float]:
    assert peer.stdin and peer.stdout
    print(seconds, file=peer.stdin, flush=True)
    line = peer.stdout.readline()
    if not line:
        sys.exit(f"{peer.args!r} stopped")
    best: dict[str, float] = {}
    for variant, ms in json.loads(line).items():
        name = variant.split(",")[0] + suffix
        best[name] = min(ms, best.get(name, ms))
    return best


def run_rounds(args: argparse.Namespace, workload: str) -> list[Round]:
    script = str(HERE / "time_pytorch.py")
    pytorch = [sys.executable, script, workload, args.device, str(args.wait_every), args.precision]
    # Each peer's command, its environment, and what follows its variants' names.
    commands: list[tuple[list[str], dict[str, str] | None, str]] = [(pytorch, None, "")]
    if args.openblas:
        commands.append((pytorch, with_openblas(args.openblas), ON_OPENBLAS))
    if args.jax and "JAX" in PEERS[args.device] and args.precision == "float32":
        commands.append(([args.jax, str(HERE / "time_jax.py"), workload], None, ""))
    with ExitStack() as stack:
        peers = []  # They live through all the rounds, and so compile once.
        for command, environment, suffix in commands:
            peer = subprocess.Popen(
                command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            peers.append((stack.enter_context(peer), suffix))
            time_peer(peer, suffix, 0)  # It must have finished compiling before another is timed.
        return [
            Round(
                {name: ms for peer in peers for name, ms in time_peer(*peer, args.seconds).items()},
                time_tandem(args, f"{workload}/eager"),
                time_tandem(args, f"{workload}/compiled"),
            )
            for _ in range(args.rounds)
        ]


def best_times(rounds: list[Round]) -> dict[str, float]:
    return {name: min(r.times()[name] for r in rounds) for name in rounds[0].times()}


def speeds_of(rounds: list[Round]) -> dict[str, float]:
    """With the fastest peer at 1."""
    best = best_times(rounds)
    peer = min(best[name] for name in rounds[0].peers)
    return {name: peer / ms for name, ms in best.items()}


def summarize(workload: str, timed: list[str], rounds: list[Round]) -> list[str]:
    last = rounds[-1]
    best = best_times(rounds)
    on_mkl = min(best[name] for name in last.peers if not name.endswith(ON_OPENBLAS))
    return [
        f"`{workload}`",
        *(f"{best[name]:.3g}" if name in best else "none" for name in timed),
        f"**{speeds_of(rounds)['Tandem compiled']:.2f}**",
        *([f"{on_mkl / best['Tandem compiled']:.2f}"] if PYTORCH[0] + ON_OPENBLAS in best else []),
        f"{median(r.compiled['first_ms'] for r in rounds):.3g}",
        f"{last.eager['peak_MB']:.3g} / {last.compiled['peak_MB']:.3g}",
        f"{last.compiled['ops']:.0f} / {last.compiled['kernels']:.0f}",
    ]


def write_results(folder: Path, table: str, results: dict[str, list[Round]]) -> None:
    from chart import draw  # A machine that only prints need not have matplotlib.

    speeds = {workload: speeds_of(rounds) for workload, rounds in results.items()}
    unfinished = folder / ".new"
    unfinished.write_text(table, encoding="utf-8")
    unfinished.replace(folder / "table.md")
    draw(speeds, unfinished)
    unfinished.replace(folder / "chart.png")
    print(f"Wrote table.md and chart.png to {folder}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="by default, all")
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=1.0, help="for each variant in a round")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--wait_every", type=int, default=20, help="steps between waits for a GPU")
    parser.add_argument("--out", type=Path, help="the folder for the table and a chart")
    parser.add_argument("--steps", required=True, help="the binary //benchmarks:steps")
    parser.add_argument("--jax", help="a Python that has JAX; without it, JAX is left out")
    parser.add_argument("--openblas", type=Path, help="libopenblas.so.0; without it, MKL alone")
    args = parser.parse_args()
    if args.rounds < 1 or not args.seconds > 0:
        parser.error("--rounds and --seconds must be positive")
    listed = run_steps(args, "--benchmark_list_tests").split()
    known = list(dict.fromkeys(name.split("/")[0] for name in listed))
    for workload in args.workloads:
        if workload not in known:
            parser.error(f"there is no workload {workload!r}; choose from {', '.join(known)}")
    args.workloads = args.workloads or known
    return args


def main() -> None:
    args = parse_arguments()
    if args.out:
        args.out.mkdir(parents=True, exist_ok=True)
    if args.device != "cpu":
        args.openblas = None
    if args.openblas:
        check_preload(args.openblas)
    lines = []

    def add_row(cells: list[str]) -> None:
        lines.append(f"| {' | '.join(cells)} |\n")
        print(lines[-1], end="", flush=True)

    timed = PEERS[args.device] + OURS
    speed_ups = ["Speed-up", "Without OpenBLAS"] if args.openblas else ["Speed-up"]
    columns = ["Workload", *timed, *speed_ups, *OTHER_COLUMNS]
    add_row(columns)
    add_row(["---"] * len(columns))
    results = {}
    for workload in args.workloads:
        results[workload] = run_rounds(args, workload)
        add_row(summarize(workload, timed, results[workload]))
    if args.out:
        write_results(args.out, "".join(lines), results)


if __name__ == "__main__":
    main()
