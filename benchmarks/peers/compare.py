"""Compares Tandem's training steps with PyTorch's and JAX's, as a Markdown table.

On the CPU, PyTorch runs on MKL, as most users have it, and on OpenBLAS. The speed-up is
over the fastest peer of all, and the next column leaves OpenBLAS out.

benchmarks/compare sets it up. A CPU's speed drifts, so all take turns, and each side's
best round counts: noise only ever slows one. On a GPU they run one after another, each
with all of its memory.

Each cell of the table has its own process and time limit. One that fails is reported
with the reason, the others go on, and the exit status is 1. Cells are printed as they come.
"""

import argparse
import json
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from processes import Counters, Failure, OutOfTime, Peer, run

HERE = Path(__file__).resolve().parent
ON_OPENBLAS = " on OpenBLAS"
PYTORCH = ["PyTorch eager", "torch.compile"]
PEERS = {
    "cpu": [*PYTORCH, *(name + ON_OPENBLAS for name in PYTORCH), "JAX"],
    "cuda": [*PYTORCH, "PyTorch graph", "torch.compile graph"],
}
OURS = ["Tandem eager", "Tandem compiled"]
LARGE = ["gpt2", "vit", "resnet50", "dcgan64", "unet", "sac"]
OTHER_COLUMNS = [
    "First step",
    "Peak MB, eager / compiled",
    "Kernels, eager / compiled",
]

# On a GPU, the peers of this many workloads start up and compile side by side.
GROUP_SIZE = 3


@dataclass
class Cell:
    """One workload in one column."""

    workload: str
    column: str
    peer: Peer | None = None  # Tandem starts a process for each round instead.
    rounds: list[Counters] = field(default_factory=list)
    failure: str | None = None

    @property
    def ms(self) -> float | None:
        """None if it failed, or if the peer does not have this workload."""
        times = [counters["median_ms"] for counters in self.rounds if counters]
        return min(times) if times and not self.failure else None

    def report(self) -> None:
        if self.failure or self.ms:
            outcome = f"FAILED: {self.failure}" if self.failure else f"{self.ms:.3g} ms"
            print(f"{self.workload}, {self.column}: {outcome}", file=sys.stderr, flush=True)


Row = dict[str, Cell]  # By column.


def steps_command(args: argparse.Namespace, *flags: str) -> list[str]:
    shared = [f"--{name}={getattr(args, name)}" for name in ("device", "wait_every", "precision")]
    return [args.steps, *shared, *flags]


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


class Comparison:
    """Times some workloads. `stack` ends the processes that are left."""

    def __init__(self, args: argparse.Namespace, stack: ExitStack) -> None:
        self.args = args
        self.stack = stack

    def seconds_left(self) -> float:
        return self.args.end - time.monotonic()

    def attempt(self, cell: Cell, work: Callable[[float], object]) -> None:
        """Calls `work` with its time limit. A failure ends the cell, and nothing else."""
        if cell.failure:
            return
        try:
            if (left := self.seconds_left()) <= 0:
                raise Failure("no time was left for it")
            work(min(self.args.limit, left))
        except Failure as failure:
            self.fail(cell, failure)

    def fail(self, cell: Cell, failure: Failure) -> None:
        cell.failure = str(failure)
        cell.report()
        if cell.peer:
            cell.peer.close()

    def start_peer(self, cell: Cell, *flags: str) -> Peer:
        args = self.args
        mode = cell.column.removesuffix(ON_OPENBLAS)
        if mode == "JAX":
            command = [args.jax, str(HERE / "time_jax.py"), cell.workload]
        else:
            command = [sys.executable, str(args.pytorch_script), cell.workload, mode]
            command += [args.device, str(args.wait_every), args.precision, *flags]
        environment = None if mode == cell.column else with_openblas(args.openblas)
        return self.stack.enter_context(closing(Peer(command, environment)))

    def start(self, workloads: list[str]) -> list[Cell]:
        """Returns once the peers have loaded their libraries, which would disturb a timing."""
        args = self.args
        columns = [
            name
            for name in PEERS[args.device]
            if args.openblas or not name.endswith(ON_OPENBLAS)
            if name != "JAX" or (args.jax and args.precision == "float32")
        ]
        cells = [Cell(workload, name) for workload in workloads for name in columns]
        for cell in cells:
            cell.peer = self.start_peer(cell)
        for cell in cells:
            assert cell.peer
            self.attempt(cell, cell.peer.read)
        return cells + [Cell(workload, name) for workload in workloads for name in OURS]

    def time_round(self, cell: Cell, seconds: float) -> None:
        def time_tandem(limit: float) -> Counters:
            flags = [
                f"--benchmark_filter=^{cell.workload}/{cell.column.removeprefix('Tandem ')}/",
                f"--benchmark_min_time={seconds}s",
                "--benchmark_format=json",
            ]
            report = run(steps_command(self.args, *flags), limit)
            try:
                return json.loads(report[report.index("{") :])["benchmarks"][0]
            except (ValueError, LookupError) as error:
                raise Failure(f"its report is unreadable: {error}") from error

        def work(limit: float) -> None:
            cell.rounds.append(cell.peer.ask(seconds, limit) if cell.peer else time_tandem(limit))

        self.attempt(cell, work)

    def take_turns(self, cells: list[Cell]) -> None:
        """A peer lives through all its rounds, and so compiles once."""
        for _ in range(self.args.rounds):
            for cell in cells:
                self.time_round(cell, self.args.seconds)
        for cell in cells:
            if cell.peer:
                cell.peer.close()
            if not cell.failure:
                cell.report()

    def compile_together(self, cells: Iterable[Cell]) -> None:
        """Fills Inductor's cache from processes that have all ended before anything is timed.

        The processes that are timed then load the kernels, and choose cuDNN's engines while
        they are alone on the card.
        """
        limit = min(self.args.compile_limit, 2 / 3 * self.seconds_left())
        if limit <= 0:
            return
        end = time.monotonic() + limit
        compilers = [(c, self.start_peer(c, "--compile_only")) for c in cells if not c.failure]
        for cell, compiler in compilers:
            try:
                compiler.read(end - time.monotonic())
            except OutOfTime:
                self.fail(cell, Failure(f"it had not compiled after {limit:.0f} s"))
            except Failure:
                pass  # The others may have taken its memory, so it gets a turn alone.
            compiler.close()

    def time_on_gpu(self, cells: list[Cell]) -> None:
        """The order is that of what a run that is cut off should not miss."""

        def in_columns(*columns: str) -> list[Cell]:
            return [cell for name in columns for cell in cells if cell.column == name]

        for cell in in_columns("Tandem compiled", "PyTorch graph", "PyTorch eager"):
            self.take_turns([cell])
        compiled = in_columns("torch.compile graph", "torch.compile")
        self.compile_together(compiled)
        for cell in compiled + in_columns("Tandem eager"):
            self.take_turns([cell])

    def rows(self, workloads: list[str]) -> dict[str, Row]:
        cells = self.start(workloads)
        if self.args.device == "cuda":
            self.time_on_gpu(cells)
        else:
            self.take_turns(cells)
        return {name: {c.column: c for c in cells if c.workload == name} for name in workloads}


def best_peer_ms(cells: Iterable[Cell]) -> float | None:
    return min((cell.ms for cell in cells if cell.ms and cell.column not in OURS), default=None)


def speeds_of(row: Row) -> dict[str, float]:
    """With the fastest peer at 1."""
    peer = best_peer_ms(row.values())
    return {name: peer / cell.ms if peer and cell.ms else 0 for name, cell in row.items()}


def speed_up(ours: Cell, others: list[Cell]) -> str:
    """A peer that failed might have been the fastest, so then this is only a bound."""
    peer = best_peer_ms(others)
    if not peer or not ours.ms:
        return "none"
    is_bound = any(cell.failure for cell in others if cell.column not in OURS)
    return f"{'at most ' if is_bound else ''}{peer / ours.ms:.2f}"


def summarize(row: Row, timed: list[str]) -> list[str]:
    eager, compiled = (row[name] for name in OURS)

    def time_of(cell: Cell | None) -> str:
        if cell and cell.failure:
            return "failed"
        return f"{cell.ms:.3g}" if cell and cell.ms else "none"

    def counter(cell: Cell, name: str) -> str:
        if not cell.ms:
            return "none"
        value = median(counters[name] for counters in cell.rounds)
        return f"{value:.0f}" if value >= 100 else f"{value:.3g}"

    on_mkl = [cell for name, cell in row.items() if not name.endswith(ON_OPENBLAS)]
    return [
        f"`{compiled.workload}`",
        *(time_of(row.get(name)) for name in timed),
        f"**{speed_up(compiled, list(row.values()))}**",
        *([speed_up(compiled, on_mkl)] if len(on_mkl) < len(row) else []),
        counter(compiled, "first_ms"),
        f"{counter(eager, 'peak_MB')} / {counter(compiled, 'peak_MB')}",
        f"{counter(compiled, 'ops')} / {counter(compiled, 'kernels')}",
    ]


def write_results(folder: Path, table: str, results: dict[str, Row]) -> None:
    from chart import draw  # A machine that only prints need not have matplotlib.

    speeds = {workload: speeds_of(row) for workload, row in results.items()}
    unfinished = folder / ".new"
    unfinished.write_text(table, encoding="utf-8")
    unfinished.replace(folder / "table.md")
    draw(speeds, unfinished)
    unfinished.replace(folder / "chart.png")
    print(f"Wrote table.md and chart.png to {folder}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"by default, all but {', '.join(LARGE)}")
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=1.0, help="for each variant in a round")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--wait_every", type=int, default=20, help="steps between waits for a GPU")
    parser.add_argument("--out", type=Path, help="the folder for the table and a chart")
    parser.add_argument("--steps", required=True, help="the binary //benchmarks:steps")
    parser.add_argument("--jax", help="a Python that has JAX; without it, JAX is left out")
    parser.add_argument("--openblas", type=Path, help="libopenblas.so.0; without it, MKL alone")
    parser.add_argument("--limit", type=float, default=600, help="seconds for a round of a cell")
    parser.add_argument(
        "--compile_limit", type=float, default=600, help="seconds for torch.compile on a GPU"
    )
    parser.add_argument("--total", type=float, default=math.inf, help="seconds for everything")
    parser.add_argument(
        "--pytorch_script", type=Path, default=HERE / "time_pytorch.py", help="what times PyTorch"
    )
    args = parser.parse_args()
    for name in ("rounds", "seconds", "limit", "compile_limit", "total"):
        if not getattr(args, name) > 0:
            parser.error(f"--{name} must be positive")
    args.end = time.monotonic() + args.total
    # The binary lists a large workload only if the filter names it.
    names = "|".join([".", *(name for name in args.workloads if name.isidentifier())])
    try:  # No GPU is needed for that.
        listed = run(
            [args.steps, "--device=cpu", "--benchmark_list_tests", f"--benchmark_filter={names}"],
            args.limit,
        )
    except Failure as failure:
        sys.exit(f"{args.steps} failed: {failure}")
    known = list(dict.fromkeys(name.split("/")[0] for name in listed.split()))
    for workload in args.workloads:
        if workload not in known:
            choices = ", ".join(dict.fromkeys(known + LARGE))
            parser.error(f"there is no workload {workload!r}; choose from {choices}")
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
    # The peers have process groups of their own, so they must be ended on the way out.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    results: dict[str, Row] = {}
    size = GROUP_SIZE if args.device == "cuda" else 1
    for first in range(0, len(args.workloads), size):
        with ExitStack() as stack:
            results |= Comparison(args, stack).rows(args.workloads[first : first + size])
    add_row(columns)
    add_row(["---"] * len(columns))
    for row in results.values():
        add_row(summarize(row, timed))
    if args.out:
        write_results(args.out, "".join(lines), results)
    sys.exit(any(cell.failure for row in results.values() for cell in row.values()))


if __name__ == "__main__":
    main()
