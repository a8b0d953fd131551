load("//tools:rules.bzl", "tandem_library", "tandem_test")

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

tandem_test(
    name = "batches_test",
    tags = ["core"],
    deps = [
        ":data",
        "//tests/ops:expect",
    ],
)
