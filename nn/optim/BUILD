load("//tools:rules.bzl", "tandem_library", "tandem_test")

tandem_library(
    name = "optim",
    srcs = [
        "adam.cc",
        "optimizer.cc",
        "sgd.cc",
    ],
    hdrs = [
        "adam.h",
        "optimizer.h",
        "sgd.h",
    ],
    visibility = ["//:__pkg__"],
    deps = [
        "//autograd",
        "//tensor",
        "//tensor:types",
    ],
)

tandem_test(
    name = "optimizer_test",
    tags = ["core"],
    deps = [
        ":optim",
        "//tests/ops:expect",
    ],
)
