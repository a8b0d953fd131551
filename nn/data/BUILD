load("//tools:rules.bzl", "tandem_library")

tandem_library(
    name = "data",
    srcs = ["batches.cc"],
    hdrs = ["batches.h"],
    visibility = ["//:__pkg__"],
    deps = [
        "//autograd",
        "//tensor",
        "//tensor:types",
    ],
)
