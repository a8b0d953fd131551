"""C++ rules with the project's warnings and floating-point settings."""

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
]

# Each further instruction set adds seconds to the build. AVX-512, AVX2 and the
# x86-64 baseline cover every machine.
HIGHWAY_COPTS = ["-DHWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSE2|HWY_EMU128|HWY_SCALAR)"]

OPENMP_COPTS = ["-fopenmp"]

def tandem_library(name, copts = [], **kwargs):
    native.cc_library(name = name, copts = _COPTS + copts, **kwargs)

def tandem_binary(name, copts = [], **kwargs):
    native.cc_binary(name = name, copts = _COPTS + copts, **kwargs)

def tandem_test(name, deps = [], srcs = None, size = "small", copts = [], **kwargs):
    """A GoogleTest binary, by default from NAME.cc."""
    native.cc_test(
        name = name,
        srcs = srcs or [name + ".cc"],
        size = size,
        # Optimising a test's own code doubles its build time and gains nothing.
        copts = _COPTS + ["-O0"] + copts,
        deps = deps + ["@googletest//:gtest_main"],
        **kwargs
    )
