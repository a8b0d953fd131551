"""Copies the environment's Open MPI into the package, as a tree that works from any folder."""

import tempfile
from pathlib import Path

from binaries import install, run

PROGRAMS = ("mpirun", "prterun", "prted")
LOADED = ("libmpi.so.40", "pmix/pmix_mca_pcompress_zlib.so")
HELP = ("openmpi", "pmix", "prte")


def leave_out_libxml2(hwloc: Path, tools: str, patchelf: Path) -> None:
    """With the Unicode tables that it needs, libxml2 is over twice the size of all the rest.

    hwloc has an XML reader of its own, which mpirun.sh and the library choose through
    HWLOC_LIBXML=0. The loader must still find something for each symbol of the other.
    """
    undefined = run(tools + "nm", "--dynamic", "--undefined-only", "-j", hwloc).split()
    needed = run(patchelf, "--print-needed", hwloc).split()
    with tempfile.NamedTemporaryFile() as renames:
        Path(renames.name).write_text("".join(f"{s} abort\n" for s in undefined if "xml" in s))
        run(patchelf, "--rename-dynamic-symbols", renames.name, hwloc)
    run(patchelf, "--remove-needed", next(name for name in needed if "xml" in name), hwloc)


def install_mpi(environment: Path, root: Path, tools: str) -> list[Path]:
    """Fills `root`, and returns the files of the environment that went there."""
    patchelf = Path(tools).with_name("patchelf")
    waiting = [*(f"bin/{name}" for name in PROGRAMS), *(f"lib/{name}" for name in LOADED)]
    sources = {}
    while waiting:
        name = waiting.pop()
        if name in sources or not (environment / name).exists():  # Or else it is glibc's.
            continue
        sources[name] = (environment / name).resolve()
        file = install(sources[name], root / name, 0o755)
        run(tools + "strip", "--strip-unneeded", file)
        if file.name.startswith("libhwloc"):
            leave_out_libxml2(file, tools, patchelf)
        up = "/.." * name.count("/")
        run(patchelf, "--force-rpath", "--set-rpath", f"$ORIGIN{up}/lib", file)
        waiting += [f"lib/{needed}" for needed in run(patchelf, "--print-needed", file).split()]
    for folder in HELP:
        for text in (environment / "share" / folder).rglob("*.*"):
            if text.is_file() and "wrapper" not in text.name:
                install(text, root / text.relative_to(environment), 0o644)
    return list(sources.values())
