load("//tools:rules.bzl", "tandem_library", "tandem_test")

_HEADERS = [
    "distributed.h",
    "reduce_op.h",
]

filegroup(
    name = "public_headers",
    srcs = _HEADERS,
    visibility = ["//:__pkg__"],
)

tandem_library(
    name = "distributed",
    hdrs = _HEADERS,
    implementation_deps = [":implementation"],
    visibility = ["//visibility:public"],
    deps = ["//:tandem"],
)

tandem_library(
    name = "implementation",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    implementation_deps = ["@tandem_mpi"],
    visibility = [
        "//nn/distributed/tests:__pkg__",
        "//python:__pkg__",
    ],
    deps = [
        "//:tandem",
        "//autograd",
        "//cuda:collective",
        "//nn/optim",
        "//tensor",
        "//tensor:types",
        "@tandem_abseil",
    ],
)

tandem_test(
    name = "interfaces_test",
    deps = [":implementation"],
)
