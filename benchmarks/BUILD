load("//tools:rules.bzl", "tandem_binary", "tandem_library")

tandem_library(
    name = "workloads",
    srcs = ["workloads.cc"],
    hdrs = ["workloads.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//:tandem",
        "//demos:nets",
    ],
)

tandem_binary(
    name = "steps",
    srcs = ["steps.cc"],
    deps = [
        ":workloads",
        "//:tandem",
        "@benchmark",
    ],
)

tandem_binary(
    name = "overhead",
    srcs = ["overhead.cc"],
    deps = [
        "//:tandem",
        "@benchmark",
    ],
)
