"""Makes the wheel. Usage: assemble_wheel.py OUT_FOLDER GCC EXTENSION LICENSE SOURCE..."""

import base64
import hashlib
import importlib.util
import sys
import tempfile
import zipfile
from pathlib import Path

from binaries import install, install_binaries, install_notices, libraries_needed
from pip_backend import METADATA, PROJECT, STEM, TAG, WHEEL
from stubs import stubs_of


def write_stubs(extension: Path) -> None:
    """The extension's table of ops knows their types."""
    spec = importlib.util.spec_from_file_location("tandem._C", extension)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    for name, text in {**stubs_of(module._rows()), "py.typed": ""}.items():
        (extension.parent / name).parent.mkdir(exist_ok=True)
        (extension.parent / name).write_text(text)


def pack(root: Path, record: str, out: Path) -> None:
    """Zips the files under `root`, with no dates, and lists them in the file `record`."""
    files = {str(f.relative_to(root)): f.read_bytes() for f in root.rglob("*") if f.is_file()}
    lines = [f"{record},,\n"]
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        lines.append(f"{name},sha256={digest},{len(data)}\n")
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in [*sorted(files.items()), (record, "".join(sorted(lines)).encode())]:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if ".so" in name else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)


def assemble(root: Path, gcc: Path, extension: Path, licence: Path, *sources: Path) -> None:
    """Lays out the wheel's files under `root`."""
    for source in sources:
        install(source, root / source.relative_to(licence.parent / "python"), 0o644)
    environment = gcc.parents[1].resolve()
    needed = libraries_needed([extension], environment)
    binary = (extension, root / "tandem" / extension.name, "$ORIGIN/../tandem_ml.libs")
    # Not even GCC's runtimes are shared, as NumPy may have loaded older ones. New file names
    # would not be enough: a process has one of each of libstdc++'s unique symbols, and PyTorch
    # makes its libgomp global.
    tools = str(gcc).removesuffix("gcc")
    install_binaries([binary], needed, root / "tandem_ml.libs", tools, "tandem_ml_", shared=())
    write_stubs(binary[1])

    info = root / f"{STEM}.dist-info"
    install(licence, info / "licenses/LICENSE", 0o644)
    install_notices(list(needed.values()), environment, info / "licenses")
    (info / "METADATA").write_text(METADATA + "License-File: LICENSE\nLicense-File: NOTICE\n")
    scripts = "".join(f"{name} = {target}\n" for name, target in PROJECT["scripts"].items())
    (info / "entry_points.txt").write_text(f"[console_scripts]\n{scripts}")
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {TAG}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as staging:
        assemble(Path(staging), *map(Path, sys.argv[2:]))
        pack(Path(staging), f"{STEM}.dist-info/RECORD", Path(sys.argv[1], WHEEL))
