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
        "executables.h",
        "routines/blocked_attention.cc",
        "routines/conv.cc",
        "routines/cross_entropy.cc",
        "routines/cudnn_launch.cc",
        "routines/cudnn_launch.h",
        "routines/device_function.cc",
        "routines/device_function.h",
        "routines/fused_attention.cc",
        "routines/matmul.cc",
        "routines/pool.cc",
        "routines/relayout.cc",
        "routines/relayout.h",
        "routines/routines.cc",
        "routines/row_kernel.cc",
        "routines/row_kernel.h",
        "routines/scan.cc",
        "runtime/group_runner.cc",
        "runtime/kernel_runner.cc",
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
        ":cudnn_plans",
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
        "runtime/graph.cc",
        "runtime/ordering.cc",
        "runtime/stream.cc",
    ],
    hdrs = [
        "runtime/graph.h",
        "runtime/launch.h",
        "runtime/stream.h",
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
        "runtime/disk_cache.cc",
        "runtime/functions.cc",
        "runtime/gpu.cc",
        "runtime/memory.cc",
        "runtime/uploads.cc",
    ],
    hdrs = [
        "runtime/disk_cache.h",
        "runtime/functions.h",
        "runtime/gpu.h",
        "runtime/memory.h",
        "runtime/uploads.h",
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
        "codegen/kernel_writer.h",
        "codegen/lanes.cc",
        "codegen/print_kernel.cc",
        "codegen/shared_launch.cc",
        "codegen/sweeps.cc",
        "codegen/tiling.cc",
    ],
    hdrs = [
        "codegen/lanes.h",
        "codegen/print_kernel.h",
        "codegen/shared_launch.h",
        "codegen/sweeps.h",
        "codegen/tiling.h",
    ],
    deps = [
        ":stream",
        "//cuda/device:sources",
        "//tensor:ir",
        "@tandem_abseil",
    ],
)

tandem_library(
    name = "cudnn_plans",
    srcs = [
        "routines/attention_plan.cc",
        "routines/conv_plan.cc",
        "routines/cudnn_descriptor.cc",
        "routines/cudnn_graph_builder.cc",
        "routines/cudnn_plan.cc",
    ],
    hdrs = [
        "routines/attention_plan.h",
        "routines/attention_spec.h",
        "routines/conv_plan.h",
        "routines/cudnn_descriptor.h",
        "routines/cudnn_graph_builder.h",
        "routines/cudnn_plan.h",
    ],
    deps = [
        "//cuda/api",
        "//tensor:ir",
        "@tandem_abseil",
    ],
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

tandem_test(
    name = "cuda_test",
    srcs = [
        "codegen/print_kernel_test.cc",
        "runtime/disk_cache_test.cc",
        "runtime/ordering_test.cc",
    ],
    deps = [
        ":gpu",
        ":print_kernel",
        ":stream",
        "//nn/io:test_files",
    ],
)
