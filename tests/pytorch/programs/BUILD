load("//tools:rules.bzl", "tandem_binary", "tandem_library")

tandem_library(
    name = "runner",
    testonly = True,
    hdrs = ["runner.h"],
    visibility = ["//tests/pytorch:__pkg__"],
    deps = ["//:tandem"],
)

# Tandem's half of check.py.
tandem_binary(
    name = "programs",
    testonly = True,
    srcs = ["programs.cc"],
    optimize = False,
    deps = [
        ":runner",
        "//:tandem",
    ],
)
