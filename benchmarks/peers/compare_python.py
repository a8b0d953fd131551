"""Prints a Markdown table of unchanged.py's programs. benchmarks/compare_python runs it.

compare_python.py STEPS OPENBLAS ROUNDS
"""

import functools
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from compare import with_openblas
from paired import step_ms

PROGRAM = Path(__file__).with_name("unchanged.py")


def python_ms(name: str, *launcher: str, environment: dict[str, str] | None = None) -> float:
    command = [sys.executable, *launcher, str(PROGRAM), name]
    return float(subprocess.check_output(command, env=environment))


def report(name: str, rounds: int, sides: dict[str, Callable[[], float]]) -> None:
    """Each side's best time, and its ratio to the first's."""
    times = zip(*([side() for side in sides.values()] for _ in range(rounds)), strict=True)
    best = list(map(min, times))
    for side, ms in zip(sides, best, strict=True):
        print(f"| `{name}` | {side} | {ms * 1000:,.0f} | {ms / best[0]:.2f} |", flush=True)


def main() -> None:
    steps, openblas, rounds = sys.argv[1], with_openblas(Path(sys.argv[2])), int(sys.argv[3])
    print("| Program | On | µs a step | Ratio |\n|---|---|---|---|")
    for name in ("ppo", "sac", "actor_critic"):
        sides: dict[str, Callable[[], float]] = {
            "Tandem": functools.partial(python_ms, name, "-m", "tandem"),
            "PyTorch, MKL": functools.partial(python_ms, name),
            "PyTorch, OpenBLAS": functools.partial(python_ms, name, environment=openblas),
        }
        report(name, rounds, sides)
    sides = {
        "Tandem, C++": lambda: step_ms(steps, "actor_critic/compiled", 6000),
        "Tandem, Python": lambda: python_ms("compiled_actor_critic", "-m", "tandem"),
    }
    report("compiled_actor_critic", rounds, sides)


if __name__ == "__main__":
    main()
