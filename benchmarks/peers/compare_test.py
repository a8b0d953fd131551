"""Runs compare.py on stand-ins that raise, crash and hang. It needs no PyTorch."""

import json
import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from stand_in import is_running

HERE = Path(__file__).parent
# PyTorch eager, torch.compile, their graphs, Tandem eager and compiled, and the speed-up.
HEALTHY = ["8", "5", "6", "3", "4", "2", "**1.50**"]
LIMIT = 6  # Seconds in which a busy machine can start a dozen stand-ins.


class CompareTest(unittest.TestCase):
    def setUp(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.events_file = folder / "events"
        self.events_file.touch()
        self.steps = folder / "steps"
        self.steps.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{HERE}/stand_in.py" "$@"\n')
        self.steps.chmod(0o755)

    def tearDown(self):
        def survivors():
            return [event for event in self.events() if is_running(event["pid"])]

        end = time.monotonic() + LIMIT
        while survivors() and time.monotonic() < end:
            time.sleep(0.05)
        self.assertEqual(survivors(), [])

    def events(self):
        return [json.loads(line) for line in self.events_file.read_text().split("\n")[:-1]]

    def start(self, faults, *flags):
        command = [sys.executable, HERE / "compare.py", f"--steps={self.steps}", "--rounds=1"]
        command += [f"--pytorch_script={HERE}/stand_in.py", "--device=cuda", *flags]
        environment = os.environ | {"FAULTS": json.dumps(faults), "EVENTS": str(self.events_file)}
        return subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def compare(self, faults, *flags):
        """Returns the exit status, each workload's times and speed-up, and the log."""
        process = self.start(faults, *flags)
        table, log = process.communicate(timeout=120)
        rows = [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]
        return process.returncode, {row[0].strip("`"): row[1:-3] for row in rows}, log

    def test_gives_the_ratio_over_the_best_peer_and_times_each_cell_alone(self):
        status, rows, log = self.compare({})
        self.assertEqual((status, rows), (0, {"first": HEALTHY, "second": HEALTHY}), log)
        timings = [event["beside"] for event in self.events() if event["activity"] == "timing"]
        self.assertEqual(timings, [[]] * 12)

    def test_a_failure_costs_only_its_cell(self):
        status, rows, log = self.compare(
            {
                "first, PyTorch eager": "raises",
                "first, torch.compile graph": "crashes",
                "first, PyTorch graph, importing": "exits",
                "first, Tandem eager": "is silent",
                "second, Tandem compiled": "exits",
            }
        )
        self.assertEqual(status, 1)
        self.assertEqual(
            rows["first"], ["failed", "5", "failed", "failed", "failed", "2", "**at most 2.50**"]
        )
        self.assertEqual(rows["second"], [*HEALTHY[:5], "failed", "**none**"])
        for line in (
            'first, PyTorch eager: FAILED: exit status 1, after "RuntimeError: CUDA out of memory"',
            'first, torch.compile graph: FAILED: Killed, after "warning"',
            'first, PyTorch graph: FAILED: exit status 1, after "error: no cuDNN in /usr"',
            "first, Tandem eager: FAILED: its report is unreadable",
            'second, Tandem compiled: FAILED: exit status 1, after "error: no cuDNN in /usr"',
        ):
            self.assertIn(line, log)

    def test_a_hang_costs_only_its_cell(self):
        faults = {"first, PyTorch graph": "hangs", "first, Tandem eager": "hangs"}
        _, rows, log = self.compare(faults, "first", f"--limit={LIMIT}")
        self.assertEqual(
            rows["first"], ["8", "5", "failed", "3", "failed", "2", "**at most 1.50**"]
        )
        self.assertIn(f"first, PyTorch graph: FAILED: it gave no result in {LIMIT} s", log)

    def test_compilations_overlap_and_one_that_raises_gets_a_turn_alone(self):
        faults = {
            "first, torch.compile graph, compiling": "hangs",
            "first, torch.compile, compiling": "raises",
        }
        _, rows, log = self.compare(faults, f"--compile_limit={LIMIT}")
        self.assertEqual(rows["first"][:4], ["8", "5", "6", "failed"])
        self.assertEqual(rows["second"], HEALTHY)
        self.assertIn(f"torch.compile graph: FAILED: it had not compiled after {LIMIT} s", log)
        self.assertTrue(any("compiling" in event["beside"] for event in self.events()))

    def test_prints_the_table_when_the_time_is_up(self):
        _, rows, log = self.compare({"first, PyTorch eager": "hangs"}, "first", f"--total={LIMIT}")
        self.assertEqual(rows["first"][2:], ["6", "failed", "failed", "2", "**at most 3.00**"])
        self.assertIn("first, Tandem eager: FAILED: no time was left for it", log)

    def test_a_run_that_is_cut_off_keeps_its_results_and_ends_its_peers(self):
        process = self.start({"first, PyTorch eager": "hangs"}, "first")
        while not any(event["activity"] == "worker" for event in self.events()):
            self.assertIsNone(process.poll())
            time.sleep(0.05)
        process.terminate()
        _, log = process.communicate(timeout=60)
        self.assertEqual(log, "first, Tandem compiled: 2 ms\nfirst, PyTorch graph: 6 ms\n")

    def test_on_the_cpu_the_others_keep_taking_turns(self):
        faults = {"first, torch.compile": "crashes"}
        _, rows, _ = self.compare(faults, "--device=cpu", "--rounds=2")
        unasked = ["none"] * 3  # OpenBLAS twice, and JAX.
        self.assertEqual(rows["first"], ["8", "failed", *unasked, "4", "2", "**at most 4.00**"])
        self.assertEqual(rows["second"], ["8", "5", *unasked, "4", "2", "**2.50**"])


if __name__ == "__main__":
    unittest.main()
