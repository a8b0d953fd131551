"""Plays both time_pytorch.py and //benchmarks:steps, for compare_test.py.

The environment has FAULTS, a JSON object from "WORKLOAD, COLUMN" to what goes wrong there,
and EVENTS, a file that gets a line whenever a process starts to use the imaginary card.
A key that ends in ", importing" or ", compiling" is for that stage.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from timing import Step, Timer, answer

MILLISECONDS = {
    "PyTorch eager": 8,
    "PyTorch graph": 6,
    "torch.compile": 5,
    "torch.compile graph": 3,
    "Tandem eager": 4,
    "Tandem compiled": 2,
}


def is_running(pid: int) -> bool:
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def misbehave(where: str) -> None:
    match json.loads(os.environ["FAULTS"]).get(where):
        case "raises":
            raise RuntimeError("CUDA out of memory\nFor debugging consider something else")
        case "crashes":
            os.kill(os.getpid(), signal.SIGKILL)
        case "exits":
            sys.exit("error: no cuDNN\n  in /usr")
        case "is silent":
            sys.exit(0)
        case "hangs":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            note("worker", subprocess.Popen(["sleep", "600"]).pid)
            time.sleep(600)


def note(activity: str, pid: int) -> None:
    """Also notes what else is on the card."""
    events = Path(os.environ["EVENTS"])
    earlier = [json.loads(line) for line in events.read_text().split("\n")[:-1]]
    beside = [event["activity"] for event in earlier if is_running(event["pid"])]
    with events.open("a") as file:
        file.write(json.dumps({"activity": activity, "pid": pid, "beside": beside}) + "\n")


def play_steps(flags: dict[str, str]) -> None:
    if "--benchmark_list_tests" in flags:
        print("first/eager/real_time\nsecond/eager/real_time")
        return
    workload, mode, _ = flags["--benchmark_filter"].removeprefix("^").split("/")
    note("timing", os.getpid())
    misbehave(f"{workload}, Tandem {mode}")
    counters = {"first_ms": 9, "peak_MB": 12345, "ops": 7, "kernels": 3}
    print(json.dumps({"benchmarks": [counters | {"median_ms": MILLISECONDS[f"Tandem {mode}"]}]}))


def play_pytorch(workload: str, mode: str) -> None:
    class FixedTimer(Timer):
        def median_ms(self, step: Step, seconds: float) -> float:
            return MILLISECONDS[mode]

    def prepare() -> list[Step]:
        note("timing", os.getpid())
        print("A library's chatter, with no end of line", end="")
        print("warning\n" * 20000, file=sys.stderr)  # More than a pipe holds.
        misbehave(cell)
        return [lambda: None]

    cell = f"{workload}, {mode}"
    if "--compile_only" in sys.argv:
        note("compiling", os.getpid())
        misbehave(f"{cell}, compiling")
        answer({})
        time.sleep(600)  # PyTorch is slow to exit.
    misbehave(f"{cell}, importing")
    FixedTimer().serve(prepare)


if __name__ == "__main__":
    if sys.argv[1].startswith("--"):
        play_steps({flag.partition("=")[0]: flag.partition("=")[2] for flag in sys.argv[1:]})
    else:
        play_pytorch(*sys.argv[1:3])
