"""C++ rules with the project's warnings and floating-point settings."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load(":merge_sources.bzl", "merge_sources")

_COPTS = [
    "-Wall",
    "-Wextra",
    "-Werror",
    # Options structs are meant to be initialised in part.
    "-Wno-missing-field-initializers",
    # A fused kernel must round as the ops that it replaces do.
    "-ffp-contract=off",
    # Or else no function with a name of its own could be inlined.
    "-fno-semantic-interposition",
    # Abseil's hash tables include <chrono>. Its printing, which nothing here uses,
    # would add a third to the time of most files, precompiled or not.
    "-D_GLIBCXX_CHRONO_IO_H",
]

# Bazel's default mode does not optimise, and another workspace may be in it.
_OPTIMIZED = select({
    Label("//tools:fastbuild"): ["-O2"],
    "//conditions:default": [],
})

# For --config=asan.
_SANITIZED = [
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
    "-O1",
    "-g1",
    # With these checks GCC rejects Abseil's constant expressions. ASan still
    # reports a null dereference.
    "-fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute",
    # Keep the layout of Abseil's hash tables as the prebuilt library has it.
    "-DNDEBUG_SANITIZER",
    # The ordinary build gives the warnings, and looking for them takes time.
    "-w",
]

# Each further instruction set adds seconds to the build. AVX-512, AVX2 and the
# x86-64 baseline cover every machine.
HIGHWAY_COPTS = ["-DHWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSE2|HWY_EMU128|HWY_SCALAR)"]

# Only the CPU back end uses OpenMP, but one precompiled header must suit all.
LIBRARY_COPTS = _COPTS + ["-fopenmp"] + _OPTIMIZED + select({
    Label("//tools:sanitize_all"): _SANITIZED,
    Label("//tools:sanitize_library"): _SANITIZED,
    "//conditions:default": [],
})

# Optimising a test's own code doubles its build time and gains nothing.
TEST_COPTS = _COPTS + select({
    Label("//tools:sanitize_all"): _SANITIZED,
    "//conditions:default": [],
}) + ["-O0"]

# For tests' optimised helpers, demos, benchmarks and the packages that no core test runs.
# --define=sanitize=library leaves them alone, so that .ci/run builds them once.
PERIPHERAL_COPTS = _COPTS + ["-fopenmp"] + _OPTIMIZED + select({
    Label("//tools:sanitize_all"): _SANITIZED,
    "//conditions:default": [],
})

_PERIPHERAL_PACKAGES = ["cuda", "cuda/api", "cuda/device", "nn/distributed", "nn/export", "python"]

def _settings(copts, optimize):
    """Returns the compiler's flags, a list of the precompiled header that suits them, and when to merge sources."""
    package = native.package_name()
    top = package.partition("/")[0]
    if not optimize:
        flags, kind, when = TEST_COPTS, "test", None
    elif top == "tests":
        flags, kind, when = PERIPHERAL_COPTS, "program", None
    elif top in ("benchmarks", "demos"):
        flags, kind, when = PERIPHERAL_COPTS, "program", [Label("//tools:merged")]
    elif package in _PERIPHERAL_PACKAGES:
        flags, kind, when = PERIPHERAL_COPTS, "peripheral", [Label("//tools:merged")]
    else:
        flags, when = LIBRARY_COPTS, [Label("//tools:merged"), Label("//tools:sanitize_library")]
        kind = "heavy" if package == "compiler" else "library"

    # These two hold tandem.h. Bazel builds a file again only if a header that GCC lists has changed.
    listed = ["-fpch-deps"] if kind in ("program", "test") else []
    return flags + copts + listed + ["--include=precompiled.h"], [Label("//tools/precompiled:" + kind)], when

def tandem_library(name, srcs = [], unmerged = [], copts = [], implementation_deps = [], optimize = True, **kwargs):
    copts, header, when = _settings(copts, optimize)
    srcs, sources = merge_sources(name, srcs + unmerged, unmerged, kwargs.get("testonly", False), when)
    cc_library(
        name = name,
        srcs = srcs,
        copts = copts,
        implementation_deps = header + implementation_deps + sources,
        # These are parts of one library, which do not stand alone. libtandem.so needs
        # all of each, and only a weak symbol leads to the CUDA back end.
        linkstatic = True,
        alwayslink = True,
        **kwargs
    )

def tandem_binary(name, srcs = [], copts = [], deps = [], optimize = True, **kwargs):
    copts, header, when = _settings(copts, optimize)
    srcs, sources = merge_sources(name, srcs, [], kwargs.get("testonly", False), when)
    cc_binary(name = name, srcs = srcs, copts = copts, deps = header + deps + sources, **kwargs)

def tandem_test(name, deps = [], srcs = None, size = "small", copts = [], **kwargs):
    """A GoogleTest binary, by default from NAME.cc. Its RNG starts from the seed 0."""
    copts, header, when = _settings(copts, optimize = False)
    srcs, sources = merge_sources(name, [name + ".cc"] if srcs == None else srcs, [], True, when)
    cc_test(
        name = name,
        srcs = srcs,
        size = size,
        copts = copts,
        deps = header + deps + [Label("//tensor:test_seed"), "@tandem_googletest//:gtest_main"] + sources,
        **kwargs
    )
