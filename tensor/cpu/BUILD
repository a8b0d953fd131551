load("//tools:rules.bzl", "HIGHWAY_COPTS", "tandem_library", "tandem_test")

tandem_library(
    name = "cpu",
    srcs = [
        "amx.cc",
        "backend.cc",
        "halves.cc",
        "image_rows.cc",
        "limits.cc",
    ],
    hdrs = [
        "backend.h",
        "halves.h",
    ],
    visibility = [
        "//tensor:__pkg__",
        "//tests/cpu:__pkg__",
    ],
    deps = [
        ":block_ops",
        ":conv",
        ":kernels",
        ":matmul",
        ":onednn",
        ":routines",
        ":runtime",
        "//tensor:ir",
        "@tandem_abseil",
        "@tandem_openmp",
    ],
)

tandem_library(
    name = "runtime",
    srcs = [
        "process/host_memory.cc",
        "process/openmp_setup.cc",
        "process/team.cc",
    ],
    hdrs = [
        "parallel.h",
        "process/host_memory.h",
        "process/scratch.h",
        "process/team.h",
        "row_source.h",
        "sliding.h",
        "variants.h",
    ],
    visibility = [
        "//benchmarks:__pkg__",
        "//tests/cpu:__pkg__",
    ],
    deps = [
        "//tensor:ir",
        "@tandem_abseil",
        "@tandem_openmp",
    ],
)

tandem_library(
    name = "block_ops",
    srcs = [
        "kernel/block_ops.cc",
        "kernel/simd_map-inl.h",
    ],
    hdrs = [
        "kernel/block_ops.h",
        "kernel/simd.h",
    ],
    copts = HIGHWAY_COPTS,
    textual_hdrs = [
        "kernel/arithmetic-inl.h",
        "kernel/float_formulas-inl.h",
    ],
    unmerged = [
        "kernel/simd.cc",
        "kernel/simd_doubles.cc",
        "kernel/simd_fills.cc",
        "kernel/simd_functions.cc",
        "kernel/simd_integers.cc",
        "kernel/simd_pow.cc",
        "kernel/simd_reductions.cc",
    ],
    visibility = ["//tests/cpu:__pkg__"],
    deps = [
        "//tensor:ir",
        "@tandem_abseil",
        "@tandem_highway",
    ],
)

tandem_library(
    name = "codegen",
    srcs = [
        "codegen/machine_code.cc",
        "codegen/vector_code.cc",
    ],
    hdrs = [
        "codegen/machine_code.h",
        "codegen/vector_code.h",
    ],
    visibility = ["//tests/cpu:__pkg__"],
    deps = [
        ":block_ops",
        "//tensor:ir",
        "@tandem_abseil",
        "@tandem_xbyak",
    ],
)

tandem_library(
    name = "kernels",
    srcs = [
        "kernel/batch_runner.cc",
        "kernel/block_runner.cc",
        "kernel/blocking.cc",
        "kernel/blocking.h",
        "kernel/interpreter.cc",
        "kernel/interpreter.h",
        "kernel/program.cc",
        "kernel/program.h",
        "kernel/reduction.cc",
        "kernel/reduction.h",
        "kernel/row_runner.cc",
        "kernel/widening_sums.cc",
        "kernel/widening_sums.h",
        "kernel/work_split.cc",
        "kernel/work_split.h",
    ],
    hdrs = [
        "kernel/runners.h",
    ],
    visibility = ["//tests/cpu:__pkg__"],
    deps = [
        ":block_ops",
        ":codegen",
        ":runtime",
        "//tensor:ir",
        "@tandem_abseil",
    ],
)

tandem_library(
    name = "onednn",
    srcs = [
        "onednn.cc",
    ],
    hdrs = [
        "instructions.h",
        "onednn.h",
    ],
    visibility = ["//tests/cpu:__pkg__"],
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
        "matmul/blocked.cc",
        "matmul/gathered.cc",
        "matmul/gathered_worker.cc",
        "matmul/gathered_worker.h",
        "matmul/matmul.cc",
    ],
    hdrs = [
        "matmul/blocked.h",
        "matmul/few_rows.h",
        "matmul/gathered.h",
        "matmul/matmul.h",
    ],
    copts = HIGHWAY_COPTS,
    unmerged = ["matmul/few_rows.cc"],
    visibility = ["//tests/cpu:__pkg__"],
    deps = [
        ":panel",
        ":runtime",
        "//tensor:ir",
        "@tandem_abseil",
        "@tandem_highway",
    ],
)

tandem_library(
    name = "conv",
    srcs = [
        "conv/channelwise.cc",
        "conv/conv.cc",
        "conv/depthwise.cc",
        "conv/direct.cc",
        "conv/few_outputs.cc",
        "conv/gathered.cc",
        "conv/thin.cc",
        "conv/unfolded.cc",
        "conv/winograd.cc",
        "conv/winograd_3x3.cc",
        "conv/winograd_guard.cc",
        "conv/winograd_tiles.cc",
        "conv/winograd_tiles.h",
    ],
    hdrs = ["conv/conv.h"],
    copts = HIGHWAY_COPTS,
    unmerged = ["conv/planar.cc"],
    visibility = ["//tests/cpu:__pkg__"],
    deps = [
        ":matmul",
        ":onednn",
        ":panel",
        ":runtime",
        "//tensor:ir",
        "@tandem_abseil",
        "@tandem_highway",
    ],
)

_VECTORIZED_ROUTINES = [
    "routines/attention_tiles.cc",
    "routines/extremum.cc",
    "routines/pool.cc",
    "routines/weighted_sums.cc",
]

tandem_library(
    name = "routines",
    srcs = glob(
        [
            "routines/*.cc",
            "routines/*.h",
        ],
        exclude = _VECTORIZED_ROUTINES,
    ),
    hdrs = ["routines.h"],
    copts = HIGHWAY_COPTS,
    unmerged = _VECTORIZED_ROUTINES,
    visibility = ["//tests/cpu:__pkg__"],
    deps = [
        ":onednn",
        ":panel",
        ":runtime",
        "//tensor:ir",
        "@tandem_abseil",
        "@tandem_highway",
    ],
)

tandem_library(
    name = "panel",
    hdrs = [
        "conv/vector_loops.h",
        "matmul/panel.h",
        "matmul/words.h",
    ],
    copts = HIGHWAY_COPTS,
    textual_hdrs = [
        "floats-inl.h",
        "matmul/halves-inl.h",
    ],
    unmerged = [
        "conv/depthwise_rows.cc",
        "conv/value_scans.cc",
        "conv/winograd_transforms.cc",
        "matmul/pack.cc",
        "matmul/panel.cc",
        "matmul/word_panels.cc",
        "matmul/word_tiles.cc",
    ],
    deps = [
        "//tensor:ir",
        "@tandem_highway",
    ],
)

tandem_test(
    name = "cpu_test",
    size = "medium",
    srcs = [
        "conv/conv_test.cc",
        "kernel/simd_test.cc",
        "matmul/matmul_test.cc",
    ],
    tags = ["core"],
    deps = [
        ":block_ops",
        ":conv",
        ":matmul",
        "//tests/cpu:convolution",
        "@tandem_highway",
    ],
)
