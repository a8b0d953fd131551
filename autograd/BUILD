load("//tools:rules.bzl", "tandem_library")

# What tandem.h includes.
filegroup(
    name = "public_headers",
    srcs = [
        "autocast.h",
        "conv.h",
        "factories.h",
        "free_functions.h",
        "function.h",
        "grad.h",
        "grad_mode.h",
        "invoke.h",
        "op_options.h",
        "op_tools.h",
        "ops.h",
        "pool.h",
        "precision.h",
        "recompute.h",
        "tensor.h",
        "tensor_index.h",
        "windows.h",
    ],
    visibility = ["//:__pkg__"],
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
        "//tests:__pkg__",
    ],
    deps = [
        "//tensor",
        "//tensor:types",
        "@tandem_abseil",
    ],
)
