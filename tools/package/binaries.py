"""Copies programs and the libraries that they need, for the package and for the wheel."""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

# A process has one copy of each of these, so they keep their names.
RUNTIMES = ("libstdc++.", "libgcc_s.", "libgomp.")
HEADER_ONLY_PACKAGES = {"dlpack", "nlohmann_json", "xbyak"}
PRIVATE = "tandem_private_"
LINKER_MARKS = {"_init", "_fini", "_edata", "_end", "__bss_start"}
# As names are mangled. A template of it belongs to a library if it is for that one's types.
STANDARD_LIBRARY = "_Z(GV|T[ISV]|[KNZ])*(S[abdiost]|9__gnu_cxx)"
CPP_NAMESPACES = "absl|dnnl|google|hwy|Lerc|utf8_range"


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def install(source: Path, target: Path, mode: int) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(mode)
    return target


def libraries_needed(programs: list[Path], environment: Path) -> dict[str, Path]:
    found = re.findall(r"^\s*(\S+) => (.+) \(0x", run("ldd", *programs), re.MULTILINE)
    return {
        name: Path(path).resolve()
        for name, path in found
        if Path(path).resolve().is_relative_to(environment)
    }


def own_symbols(library: Path, nm: str, standard_too: bool) -> set[str]:
    """What it defines, less the linker's marks and perhaps the standard library's templates."""
    lines = (line.split() for line in run(nm, "--dynamic", "--defined-only", library).splitlines())
    names = {name.split("@")[0] for _, kind, name in lines if kind != "A"}
    return {
        name
        for name in names - LINKER_MARKS
        if standard_too or not re.match(STANDARD_LIBRARY, name) or re.search(CPP_NAMESPACES, name)
    }


def install_binaries(
    binaries: list[tuple[Path, Path, str]],
    needed: dict[str, Path],
    folder: Path,
    tools: str,
    prefix: str = PRIVATE,
    shared: tuple[str, ...] = RUNTIMES,
) -> None:
    """Installs each (source, target, search path), and in `folder` the libraries that they need.

    All but the `shared` ones get `prefix` in their names and symbols, so that a user's own
    never meet them.
    """
    private = {
        name: name.replace("lib", "lib" + prefix, 1)
        for name in needed
        if not name.startswith(shared)
    }
    symbols = set().union(*(own_symbols(needed[n], tools + "nm", not shared) for n in private))
    libraries = [(path, folder / private.get(n, n), "$ORIGIN") for n, path in needed.items()]
    patchelf = Path(tools).with_name("patchelf")

    with tempfile.NamedTemporaryFile() as renames:
        Path(renames.name).write_text("".join(f"{s} {prefix}{s}\n" for s in sorted(symbols)))
        for source, target, search_path in binaries + libraries:
            file = install(source, target, 0o755)
            run(tools + "strip", "--strip-unneeded", file)
            edits = ["--force-rpath", "--set-rpath", search_path]
            if not file.name.startswith(shared):
                run(patchelf, "--rename-dynamic-symbols", renames.name, file)
                edits += [word for pair in private.items() for word in ("--replace-needed", *pair)]
            if ".so" in file.name:
                run(patchelf, "--set-soname", file.name, file)
            run(patchelf, *edits, file)


def install_notices(libraries: list[Path], environment: Path, folder: Path) -> None:
    """Copies the licence of each conda package that a part comes from."""
    unclaimed = {str(library.relative_to(environment)) for library in libraries}
    lines = []
    for record in sorted((environment / "conda-meta").glob("*.json")):
        package = json.loads(record.read_text())
        if package["name"] in HEADER_ONLY_PACKAGES or unclaimed & set(package["files"]):
            unclaimed -= set(package["files"])
            unpacked = Path(package["extracted_package_dir"])
            # GCC's runtimes install theirs, and the others keep them beside their recipes.
            texts = [unpacked / "info/licenses", unpacked / "share/licenses"]
            shutil.copytree(next(filter(Path.is_dir, texts)), folder / package["name"])
            lines.append(f"{package['name']} {package['version']}: {package['license']}\n")
    if unclaimed:
        raise SystemExit(f"no package, and so no licence, is known for {sorted(unclaimed)}")
    (folder / "NOTICE").write_text(
        "Tandem is under the licence in LICENSE. It contains these works, as conda-forge builds\n"
        "them. Their symbols, search paths and file names may be changed; their code is not.\n\n"
        + "".join(lines)
    )
