load("//tools:rules.bzl", "tandem_library")

exports_files([
    ".bazelversion",
    ".clang-tidy",
    "bazelw",
])

tandem_library(
    name = "tandem",
    hdrs = ["tandem.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//autograd",
        "//compiler",
        "//cuda",
        "//nn",
        "//nn:state_dict",
        "//nn/data",
        "//nn/io",
        "//nn/optim",
        "//tensor",
        "//tensor:types",
    ],
)
