"""Child processes whose errors, crashes and hangs all become a `Failure` with the reason."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from timing import ANSWER

Counters = dict[str, float]
TRACEBACK = "Traceback (most recent call last):\n"
POLL_SECONDS = 0.05  # Looking more often would take time from the step that is being timed.


class Failure(Exception):
    """Its message is one line."""


class OutOfTime(Failure):
    def __init__(self, limit: float) -> None:
        super().__init__(f"it gave no result in {limit:.0f} s")


def last_error(log: str) -> str:
    """The first line of Python's last exception, or Tandem's error, or else the last line."""
    if TRACEBACK in log:
        lines = [line for line in log.rpartition(TRACEBACK)[2].splitlines() if line[:1].strip()][:1]
    elif (start := ("\n" + log).rfind("\nerror: ")) >= 0:
        lines = log[start:].splitlines()
    else:
        lines = log.strip().splitlines()[-1:]
    return " ".join(map(str.strip, lines))[:300]


class Process:
    """Its output goes to files, since a pipe that nobody is reading would stall it."""

    def __init__(self, command: list[str], environment: dict[str, str] | None = None) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._out, self._log = (Path(self._folder.name, name) for name in ("out", "log"))
        with self._out.open("wb") as out, self._log.open("wb") as log:
            self._child = subprocess.Popen(
                command,
                bufsize=0,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=log,
                start_new_session=True,
            )

    def close(self) -> None:
        """Ends it and its children, such as Inductor's workers, and so frees their memory."""
        assert self._child.stdin
        if not self._child.stdin.closed:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()
            self._child.stdin.close()
            self._folder.cleanup()

    def output(self) -> str:
        return self._out.read_text(errors="replace")

    def failure(self) -> Failure:
        """Why it has ended."""
        status = self._child.returncode
        how = f"exit status {status}" if status >= 0 else signal.strsignal(-status)
        reason = last_error(self._log.read_text(errors="replace"))
        return Failure(f'{how}, after "{reason}"' if reason else how)

    def finish(self, limit: float) -> str:
        """Waits for it to end, and returns what it printed."""
        try:
            if self._child.wait(limit) != 0:
                raise self.failure()
        except subprocess.TimeoutExpired:
            raise OutOfTime(limit) from None
        return self.output()


def run(command: list[str], limit: float) -> str:
    """Returns what the command prints."""
    with contextlib.closing(Process(command)) as process:
        return process.finish(limit)


class Peer(Process):
    """The other end of `timing.Timer.serve`."""

    _answers_read = 0

    def read(self, limit: float) -> Counters:
        """Waits for its next answer."""
        end = time.monotonic() + limit
        while True:
            has_ended = self._child.poll() is not None  # First, so that no last answer is missed.
            whole_lines = self.output().split("\n")[:-1]
            answers = [line.partition(ANSWER)[2] for line in whole_lines if ANSWER + "{" in line]
            if len(answers) > self._answers_read:
                self._answers_read += 1
                return json.loads(answers[self._answers_read - 1])
            if has_ended:
                raise self.failure()
            if time.monotonic() > end:
                raise OutOfTime(limit)
            time.sleep(POLL_SECONDS)

    def ask(self, seconds: float, limit: float) -> Counters:
        """Has it time its step for that many seconds."""
        assert self._child.stdin
        with contextlib.suppress(BrokenPipeError):  # read() says why it has ended.
            self._child.stdin.write(f"{seconds}\n".encode())
        return self.read(limit)
