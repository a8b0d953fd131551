load("//tools:rules.bzl", "tandem_library")

# What tandem.h includes.
filegroup(
    name = "public_headers",
    srcs = [
        "arranging.h",
        "attention.h",
        "autocast.h",
        "conv.h",
        "cross_entropy.h",
        "elementwise.h",
        "factories.h",
        "fills.h",
        "free_functions.h",
        "function.h",
        "grad.h",
        "grad_mode.h",
        "grid_sample.h",
        "indexed.h",
        "invoke.h",
        "memory_format.h",
        "multiprocessing.h",
        "one_pass.h",
        "op_options.h",
        "op_tools.h",
        "ops.h",
        "pool.h",
        "precision.h",
        "products.h",
        "recompute.h",
        "resize.h",
        "searching.h",
        "statistics.h",
        "stft.h",
        "tensor.h",
        "tensor_index.h",
    ],
    visibility = [
        "//:__pkg__",
        "//nn:__pkg__",
    ],
)

# One target, because the tape's gradient rules are written with the ops that
# the tape records.
tandem_library(
    name = "autograd",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    visibility = [
        "//:__pkg__",
        "//compiler:__pkg__",
        "//docs:__pkg__",
        "//nn:__subpackages__",
        "//python:__pkg__",
        "//tests:__pkg__",
    ],
    deps = [
        "//tensor",
        "//tensor:types",
        "@tandem_abseil",
    ],
)
