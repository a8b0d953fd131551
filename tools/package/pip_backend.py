"""The build backend that pip calls (PEP 517). Bazel makes the wheel."""

import io
import os
import shlex
import shutil
import subprocess
import tarfile
import tempfile
import tomllib
from pathlib import Path

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
STEM = f"tandem_ml-{PROJECT['version']}"
TAG = "cp311-abi3-manylinux_2_28_x86_64"
WHEEL = f"{STEM}-{TAG}.whl"
METADATA = (
    "Metadata-Version: 2.4\nName: {name}\nVersion: {version}\nSummary: {description}\n"
    "Requires-Python: {requires-python}\n"
).format_map(PROJECT) + "".join(f"Requires-Dist: {name}\n" for name in PROJECT["dependencies"])
for extra, names in PROJECT["optional-dependencies"].items():
    METADATA += f"Provides-Extra: {extra}\n"
    METADATA += "".join(f'Requires-Dist: {name}; extra == "{extra}"\n' for name in names)


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    """`pip install -C bazel=FLAGS` gives the build further flags."""
    build = ["build", "//python:wheel", *shlex.split((config_settings or {}).get("bazel", ""))]
    # pip hides the installed packages through these, which would break conda.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
    with tempfile.TemporaryDirectory() as scratch:
        outputs = Path("bazel-bin")
        if not outputs.exists():
            # The checkout may be pip's own, so leave neither a server nor outputs behind.
            build = ["--batch", f"--output_base={scratch}/base", *build]
            build += [f"--symlink_prefix={scratch}/"]
            outputs = Path(scratch, "bin")
        try:
            if subprocess.run(["./bazelw", *build], env=environment).returncode != 0:
                raise SystemExit("Tandem could not be built, for the reason above.")
            shutil.copyfile(outputs / "python" / WHEEL, Path(wheel_directory, WHEEL))
        finally:
            subprocess.run(["chmod", "-R", "u+w", scratch])  # Bazel's outputs are read-only.
    return WHEEL


def build_sdist(sdist_directory: str, config_settings: dict[str, str] | None = None) -> str:
    """Packs the files that git tracks."""
    tracked = subprocess.check_output(["git", "ls-files", "-z"], text=True).split("\0")[:-1]
    with tarfile.open(Path(sdist_directory, f"{STEM}.tar.gz"), "w:gz") as archive:
        for name in tracked:
            archive.add(name, f"{STEM}/{name}")
        entry = tarfile.TarInfo(f"{STEM}/PKG-INFO")
        entry.size = len(METADATA.encode())
        archive.addfile(entry, io.BytesIO(METADATA.encode()))
    return f"{STEM}.tar.gz"
