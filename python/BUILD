load("//tools:rules.bzl", "tandem_binary", "tandem_library")

# What every call passes through.
_CORE = ["bindings/%s.cc" % name for name in ("convert", "dispatch", "module_base", "object", "optim", "tensor_object")]

tandem_library(
    name = "core",
    srcs = _CORE,
    hdrs = glob(["bindings/*.h"]),
    deps = [
        "//:tandem",
        "//autograd",
        "//nn",
        "//nn/distributed:implementation",
        "//nn/distributions",
        "//nn/io:atomic_file",
        "//nn/io:dlpack",
        "//nn/optim",
        "//tensor",
        "//tensor:types",
        "@tandem_abseil",
        "@tandem_python",
    ],
)

tandem_library(
    name = "bindings",
    srcs = glob(
        ["bindings/*.cc"],
        exclude = _CORE,
    ),
    # The rows only pass arguments on, and optimising them fully doubles the build.
    copts = [
        "-O1",
        "-finline-small-functions",
        "-Wno-ignored-optimization-argument",  # For clang-tidy, which lacks that flag.
    ],
    deps = [":core"],
)

# tandem._C, with the whole library in it.
tandem_binary(
    name = "_C.abi3.so",
    additional_linker_inputs = ["exports.ld"],
    linkopts = ["-Wl,--version-script=$(location exports.ld)"],
    linkshared = True,
    deps = [":bindings"],
)

# The same on the two emulated GPUs of tests/cuda.
tandem_binary(
    name = "emulated.so",
    testonly = True,
    additional_linker_inputs = ["exports.ld"],
    linkopts = ["-Wl,--version-script=$(location exports.ld)"],
    linkshared = True,
    deps = [
        ":bindings",
        "//tests/cuda/emulator",
    ],
)

_SOURCES = glob(["tandem/**/*.py"])

genrule(
    name = "wheel",
    srcs = _SOURCES + [
        ":_C.abi3.so",
        "//:LICENSE",
        "//:pyproject.toml",
        "//tools/package:scripts",
        "@tandem_conda//:bin/python3",
    ],
    outs = ["tandem_ml-0.2.0-cp311-abi3-manylinux_2_28_x86_64.whl"],
    cmd = " ".join([
        "$(location @tandem_conda//:bin/python3) -B tools/package/assemble_wheel.py",
        "$(@D) $(CC) $(location :_C.abi3.so) $(location //:LICENSE)",
    ] + ["$(location %s)" % source for source in _SOURCES]),
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
)
