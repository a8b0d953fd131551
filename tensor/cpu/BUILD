load("//tools:rules.bzl", "HIGHWAY_COPTS", "tandem_library", "tandem_test")

tandem_library(
    name = "cpu",
    srcs = [
        "backend.cc",
        "indexing.cc",
        "indexing.h",
    ],
    hdrs = ["backend.h"],
    visibility = ["//tensor:__pkg__"],
    deps = [
        ":conv",
        ":kernels",
        ":matmul",
        ":pool",
        ":runtime",
        "//tensor:ir",
        "@tandem_abseil",
        "@tandem_openmp",
    ],
)

tandem_library(
    name = "runtime",
    srcs = [
        "host_memory.cc",
        "openmp_setup.cc",
    ],
    hdrs = [
        "host_memory.h",
        "parallel.h",
        "sliding.h",
        "variants.h",
    ],
    visibility = ["//tests/cpu:__pkg__"],
    deps = [
        "//tensor:ir",
        "@tandem_abseil",
        "@tandem_openmp",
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
    copts = HIGHWAY_COPTS,
    deps = [
        "//tensor:ir",
        "@tandem_abseil",
        "@tandem_highway",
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
        "work_split.cc",
        "work_split.h",
    ],
    hdrs = ["block_runner.h"],
    deps = [
        ":block_ops",
        ":runtime",
        "//tensor:ir",
        "@tandem_abseil",
    ],
)

tandem_library(
    name = "onednn",
    srcs = [
        "exit_watch.cc",
        "exit_watch.h",
        "onednn.cc",
        "team.cc",
        "team.h",
    ],
    hdrs = ["onednn.h"],
    deps = [
        ":runtime",
        "//tensor:ir",
        "@tandem_abseil",
        "@tandem_onednn",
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
    visibility = ["//tests/cpu:__pkg__"],
    deps = [
        ":onednn",
        ":panel",
        ":runtime",
        "//tensor:ir",
        "@tandem_abseil",
        "@tandem_onednn",
    ],
)

tandem_library(
    name = "conv",
    srcs = [
        "conv.cc",
        "conv_batched.cc",
        "conv_direct.cc",
        "conv_thin.cc",
        "conv_unfolded.cc",
        "conv_winograd.cc",
        "winograd.cc",
        "winograd.h",
        "winograd_tiles.cc",
        "winograd_tiles.h",
    ],
    hdrs = ["conv.h"],
    visibility = ["//tests/cpu:__pkg__"],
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
    copts = HIGHWAY_COPTS,
    deps = [
        ":runtime",
        "//tensor:ir",
        "@tandem_highway",
    ],
)

tandem_test(
    name = "simd_test",
    tags = ["core"],
    deps = [
        ":block_ops",
        "@tandem_highway",
    ],
)

tandem_library(
    name = "panel",
    srcs = [
        "mix.cc",
        "panel.cc",
    ],
    hdrs = [
        "mix.h",
        "panel.h",
    ],
    copts = HIGHWAY_COPTS,
    deps = ["@tandem_highway"],
)

tandem_test(
    name = "conv_test",
    tags = ["core"],
    deps = [
        ":conv",
        "@tandem_highway",
    ],
)

tandem_test(
    name = "matmul_test",
    tags = ["core"],
    deps = [
        ":matmul",
        "@tandem_highway",
    ],
)
