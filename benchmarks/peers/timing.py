"""What the peers' processes share: how a step is timed, and how they report."""

import ctypes
import functools
import json
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

Step = Callable[[], object]

# Starts each line that is meant for compare.py, since libraries print too.
ANSWER = "answer: "


@dataclass
class Timer:
    """Each sample is `count` steps, and then a wait for the device."""

    count: int = 1
    wait: Callable[[], object] = lambda: None

    def warm_up(self, step: Step) -> None:
        for _ in range(3):
            step()
        self.wait()

    def median_ms(self, step: Step, seconds: float) -> float:
        """Of seven samples or more, unless those would take over two seconds."""
        self.warm_up(step)
        times: list[float] = []
        total = 0.0
        while total < seconds or (len(times) < 7 and total < 2):
            start = time.perf_counter()
            for _ in range(self.count):
                step()
            self.wait()
            times.append(time.perf_counter() - start)
            total += times[-1]
        return statistics.median(times) / self.count * 1e3

    def serve(self, prepare: Callable[[], Sequence[Step]]) -> None:
        """Answers a `processes.Peer`: each number of seconds with the best variant's median.

        It says that it is ready first, and touches no device until it is asked for a time.
        """
        answer({})
        variants = functools.cache(prepare)
        for seconds in sys.stdin:
            times = [self.median_ms(step, float(seconds)) for step in variants()]
            answer({"median_ms": min(times)} if times else {})


def keep_freed_memory() -> None:
    """Stops glibc from returning memory between steps, which costs page faults."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)


def answer(counters: dict[str, float]) -> None:
    print(ANSWER + json.dumps(counters), flush=True)
