"""What the peers' processes share: how a step is timed, and how they report."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass
class Timer:
    """Each sample is `count` steps, and then a wait for the device."""

    count: int = 1
    wait: Callable[[], object] = lambda: None

    def median_ms(self, step: Callable[[], object], seconds: float) -> float:
        for _ in range(3):
            step()
        self.wait()
        times: list[float] = []
        total = 0.0
        while len(times) < 7 or total < seconds:
            start = time.perf_counter()
            for _ in range(self.count):
                step()
            self.wait()
            times.append(time.perf_counter() - start)
            total += times[-1]
        return statistics.median(times) / self.count * 1e3

    def serve(self, variants: Mapping[str, Callable[[], object]]) -> None:
        """For each number of seconds read, prints every variant's median as a line of JSON."""
        for seconds in sys.stdin:
            row = {name: self.median_ms(step, float(seconds)) for name, step in variants.items()}
            print(json.dumps(row), flush=True)
