load("//tools:rules.bzl", "tandem_library")

exports_files([".clang-tidy"])

tandem_library(
    name = "tandem",
    hdrs = ["tandem.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//autograd",
        "//compiler",
        "//nn",
        "//nn/data",
        "//nn/optim",
        "//tensor:types",
    ],
)
