load("//tools:rules.bzl", "tandem_library", "tandem_test")

package(default_visibility = [
    ":__subpackages__",
    "//tests/cuda:__subpackages__",
])

# What tandem.h includes.
filegroup(
    name = "public_headers",
    srcs = ["control.h"],
    visibility = ["//:__pkg__"],
)

tandem_library(
    name = "cuda",
    srcs = [
        "backend.cc",
        "control.cc",
        "conv.cc",
        "conv.h",
        "device_routine.cc",
        "device_routine.h",
        "group_runner.cc",
        "group_runner.h",
        "kernel_runner.cc",
        "kernel_runner.h",
        "matmul.cc",
        "matmul.h",
        "range_check.cc",
        "range_check.h",
        "routines.cc",
        "routines.h",
        "settings.cc",
    ],
    hdrs = [
        "backend.h",
        "control.h",
    ],
    visibility = [
        ":__subpackages__",
        "//:__pkg__",
        "//benchmarks:__pkg__",
        "//tests/cuda:__subpackages__",
    ],
    deps = [
        ":conv_plan",
        ":gpu",
        ":print_kernel",
        "//cuda/api",
        "//cuda/device:sources",
        "//tensor",
        "//tensor:ir",
        "@tandem_abseil",
    ],
)

tandem_library(
    name = "collective",
    srcs = ["collective.cc"],
    hdrs = ["collective.h"],
    implementation_deps = [
        ":cuda",
        "//cuda/api",
    ],
    visibility = ["//nn/distributed:__pkg__"],
    deps = ["//tensor:types"],
)

tandem_library(
    name = "stream",
    srcs = [
        "graph.cc",
        "ordering.cc",
        "stream.cc",
    ],
    hdrs = [
        "graph.h",
        "launch.h",
        "ordering.h",
        "stream.h",
    ],
    deps = [
        "//cuda/api",
        "//tensor:ir",
        "@tandem_abseil",
    ],
)

tandem_library(
    name = "gpu",
    srcs = [
        "cubin.cc",
        "disk_cache.cc",
        "functions.cc",
        "gpu.cc",
        "memory.cc",
    ],
    hdrs = [
        "cubin.h",
        "disk_cache.h",
        "functions.h",
        "gpu.h",
        "memory.h",
    ],
    deps = [
        ":stream",
        "//cuda/api",
        "//cuda/device:sources",
        "//tensor:cache_folder",
        "//tensor:ir",
        "@tandem_abseil",
    ],
)

tandem_library(
    name = "print_kernel",
    srcs = [
        "print_kernel.cc",
        "shared_launch.cc",
        "sweeps.cc",
        "tiling.cc",
    ],
    hdrs = [
        "print_kernel.h",
        "shared_launch.h",
        "sweeps.h",
        "tiling.h",
    ],
    deps = [
        ":stream",
        "//cuda/device:sources",
        "//tensor:ir",
        "@tandem_abseil",
    ],
)

tandem_library(
    name = "conv_plan",
    srcs = [
        "conv_plan.cc",
        "descriptor.cc",
    ],
    hdrs = [
        "conv_plan.h",
        "descriptor.h",
    ],
    deps = [
        "//cuda/api",
        "//tensor:ir",
        "@tandem_abseil",
    ],
)

tandem_test(
    name = "disk_cache_test",
    deps = [
        ":gpu",
        "//nn/io:test_files",
    ],
)

tandem_test(
    name = "ordering_test",
    deps = [":stream"],
)

tandem_test(
    name = "print_kernel_test",
    deps = [":print_kernel"],
)

genrule(
    name = "gpu_check_bundle",
    testonly = True,
    srcs = [
        "//benchmarks:steps",
        "//benchmarks/peers:pytorch_scripts",
        "//tests/cuda/checks:bundle.sh",
        "//tests/cuda/checks:gpu_check",
        "//tests/cuda/checks:run.sh",
    ],
    outs = ["gpu_check.tar.gz"],
    cmd = " ".join([
        "$(location //tests/cuda/checks:bundle.sh) $@ $(CC)",
        "$(location //tests/cuda/checks:run.sh)",
        "$(location //tests/cuda/checks:gpu_check)",
        "$(location //benchmarks:steps)",
        "$(locations //benchmarks/peers:pytorch_scripts)",
    ]),
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
)
