"""Prints Markdown tables of the programs in unchanged.py and huggingface.py.

compare_python.py STEPS OPENBLAS BATCHED_GEMM ROUNDS [agents] [huggingface]

benchmarks/compare_python runs it.
"""

import functools
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from compare import with_openblas
from paired import step_ms

PROGRAM = Path(__file__).with_name("unchanged.py")
HUGGING_FACE = Path(__file__).with_name("huggingface.py")


def python_ms(name: str, *launcher: str, environment: dict[str, str] | None = None) -> float:
    command = [sys.executable, *launcher, str(PROGRAM), name]
    return float(subprocess.check_output(command, env=environment))


def report(name: str, rounds: int, sides: dict[str, Callable[[], float]]) -> None:
    """Each side's best time, and its ratio to the first's."""
    times = zip(*([side() for side in sides.values()] for _ in range(rounds)), strict=True)
    best = list(map(min, times))
    for side, ms in zip(sides, best, strict=True):
        print(f"| `{name}` | {side} | {ms * 1000:,.0f} | {ms / best[0]:.2f} |", flush=True)


def compare_huggingface(openblas: dict[str, str], rounds: int) -> None:
    """Each side's best time, and its highest peak."""
    sides = {
        "Tandem": (["-m", "tandem"], None),
        "PyTorch, MKL": ([], None),
        "PyTorch, OpenBLAS": ([], openblas),
    }

    def measure(
        program: str, launcher: list[str], environment: dict[str, str] | None
    ) -> list[float]:
        command = [sys.executable, *launcher, str(HUGGING_FACE), *program.split()]
        return list(map(float, subprocess.check_output(command, env=environment).split()))

    print("| Program | On | ms | Peak MB |\n|---|---|---|---|")
    for program in ("trainer", "lora", "decode", "lora bfloat16", "decode bfloat16"):
        runs = [[measure(program, *side) for side in sides.values()] for _ in range(rounds)]
        for side, figures in zip(sides, zip(*runs, strict=True), strict=True):
            times, peaks = zip(*figures, strict=True)
            print(f"| `{program}` | {side} | {min(times):.1f} | {max(peaks):,.0f} |", flush=True)


def compare_agents(steps: str, openblas: dict[str, str], rounds: int) -> None:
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


def main() -> None:
    steps, library, batched_gemm, rounds, *parts = sys.argv[1:]
    parts = parts or ["agents", "huggingface"]
    if unknown := set(parts) - {"agents", "huggingface"}:
        sys.exit(f"The parts are agents and huggingface, and not {unknown}")
    openblas = with_openblas(Path(library))
    if "agents" in parts:
        compare_agents(steps, openblas, int(rounds))
    if "huggingface" in parts:
        preload = openblas["LD_PRELOAD"].replace(library, f"{batched_gemm}:{library}")
        compare_huggingface(openblas | {"LD_PRELOAD": preload}, int(rounds))


if __name__ == "__main__":
    main()
