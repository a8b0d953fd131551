"""What the peers' processes share: how a step is timed, and how they report."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Mapping


def median_ms(step: Callable[[], object], seconds: float) -> float:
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


def serve(variants: Mapping[str, Callable[[], object]]) -> None:
    """For each number of seconds read, prints every variant's median as a line of JSON."""
    for seconds in sys.stdin:
        row = {name: median_ms(step, float(seconds)) for name, step in variants.items()}
        print(json.dumps(row), flush=True)
