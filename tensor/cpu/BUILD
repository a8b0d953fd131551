load("//tools:rules.bzl", "tandem_library", "tandem_test")

# Each further instruction set adds seconds to the build. AVX-512, AVX2 and the
# x86-64 baseline cover every machine.
_HIGHWAY = ["-DHWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSE2|HWY_EMU128|HWY_SCALAR)"]

_OPENMP = ["-fopenmp"]

tandem_library(
    name = "cpu",
    srcs = [
        "backend.cc",
        "indexing.cc",
        "indexing.h",
    ],
    hdrs = ["backend.h"],
    copts = _OPENMP,
    visibility = ["//tensor:__pkg__"],
    deps = [
        ":conv",
        ":kernels",
        ":matmul",
        ":pool",
        ":runtime",
        "//tensor:ir",
        "@abseil",
    ],
)

tandem_library(
    name = "runtime",
    srcs = ["host_memory.cc"],
    hdrs = [
        "host_memory.h",
        "parallel.h",
        "sliding.h",
    ],
    deps = [
        "//tensor:ir",
        "@abseil",
        "@openmp",
    ],
)

tandem_library(
    name = "block_ops",
    srcs = [
        "block_ops.cc",
        "simd.cc",
        "simd_sums.cc",
    ],
    hdrs = [
        "block_ops.h",
        "simd.h",
        "simd_sums.h",
    ],
    copts = _OPENMP + _HIGHWAY,
    deps = [
        "//tensor:ir",
        "@abseil",
        "@highway",
    ],
)

tandem_library(
    name = "kernels",
    srcs = [
        "block_runner.cc",
        "blocking.cc",
        "blocking.h",
        "program.cc",
        "program.h",
        "reduction.cc",
        "reduction.h",
    ],
    hdrs = ["block_runner.h"],
    copts = _OPENMP,
    deps = [
        ":block_ops",
        ":runtime",
        "//tensor:ir",
        "@abseil",
    ],
)

tandem_library(
    name = "onednn",
    srcs = ["onednn.cc"],
    hdrs = ["onednn.h"],
    deps = [
        ":runtime",
        "//tensor:ir",
        "@abseil",
        "@onednn",
    ],
)

tandem_library(
    name = "matmul",
    srcs = [
        "gemm.cc",
        "matmul.cc",
    ],
    hdrs = [
        "gemm.h",
        "matmul.h",
    ],
    deps = [
        ":onednn",
        ":panel",
        ":runtime",
        "//tensor:ir",
        "@abseil",
        "@onednn",
    ],
)

tandem_library(
    name = "conv",
    srcs = [
        "conv.cc",
        "conv_batched.cc",
        "conv_direct.cc",
        "conv_unfolded.cc",
    ],
    hdrs = ["conv.h"],
    copts = _OPENMP,
    deps = [
        ":matmul",
        ":onednn",
        ":panel",
        ":runtime",
        "//tensor:ir",
    ],
)

tandem_library(
    name = "pool",
    srcs = ["pool.cc"],
    hdrs = ["pool.h"],
    copts = _OPENMP + _HIGHWAY,
    deps = [
        ":runtime",
        "//tensor:ir",
        "@highway",
    ],
)

tandem_test(
    name = "simd_test",
    tags = ["core"],
    deps = [
        ":block_ops",
        "@highway",
    ],
)

tandem_library(
    name = "panel",
    srcs = ["panel.cc"],
    hdrs = ["panel.h"],
    copts = _HIGHWAY,
    deps = ["@highway"],
)

tandem_test(
    name = "conv_test",
    tags = ["core"],
    deps = [
        ":conv",
        "@highway",
    ],
)
