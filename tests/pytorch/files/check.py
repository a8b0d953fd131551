"""Compares Tandem's readers with PyTorch, NumPy and Pillow, on files that those write.

python -B tests/pytorch/files/check.py BAZEL_BIN
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pictures
import safetensors.torch
import weights

MEMORY_CAP = 1 << 30


class Checks:
    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self.passed = self.failed = 0

    def report(self, name, problem):
        if problem:
            print(f"FAILED {name}: {problem}")
        self.passed += not problem
        self.failed += bool(problem)

    def run(self, *arguments, **options):
        return subprocess.run(
            [self.program, *arguments],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
            **options,
        )

    def expect(self, kind, path, expected, tolerance=0, warns=()):
        """Expects a warning that has each of `warns`, or none."""
        out = self.folder / "out.safetensors"
        result = self.run(kind, path, out)
        warned = bool(result.stderr) == bool(warns) and all(x in result.stderr for x in warns)
        if result.returncode != 0 or not warned:
            return self.report(path.name, result.stderr.strip() or f"status {result.returncode}")
        found = safetensors.torch.load(out.read_bytes())
        problems = sorted(set(found) ^ set(expected))
        for key in set(found) & set(expected):
            a, b = found[key], expected[key].detach()
            if a.is_floating_point() and a.shape == b.shape and a.isnan().equal(b.isnan()):
                a, b = a.masked_fill(a.isnan(), 0), b.masked_fill(b.isnan(), 0)
            if (a.dtype, a.shape) != (b.dtype, b.shape):
                problems.append(f"{key} is {a.dtype} {a.shape}, not {b.dtype} {b.shape}")
            elif (
                not a.equal(b) and not (error := (a.double() - b.double()).abs().max()) <= tolerance
            ):
                problems.append(f"{key} differs by {error}")
        return self.report(path.name, problems)

    def refused(self, kind, path, cause):
        """Expects an error with the file's name and `cause`, under a memory cap."""
        result = self.run(
            kind,
            path,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP)),
        )
        good = result.returncode == 1 and path.name in result.stderr and cause in result.stderr
        self.report(
            path.name,
            not good
            and f"wanted '{cause}', got status {result.returncode}: {result.stderr.strip()}",
        )


def main():
    with tempfile.TemporaryDirectory() as folder:
        checks = Checks(Path(sys.argv[1]) / "tests/pytorch/files/convert", Path(folder))
        weights.check(checks)
        pictures.check(checks)
    print(f"files: {checks.passed} passed, {checks.failed} failed")
    return checks.failed > 0


if __name__ == "__main__":
    sys.exit(main())
