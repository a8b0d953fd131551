load("//tools:rules.bzl", "tandem_library", "tandem_test")

package(default_testonly = True)

tandem_library(
    name = "wrapper",
    hdrs = ["wrapper.h"],
    visibility = [
        "//nn/distributed/tests:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//:tandem"],
)

tandem_library(
    name = "scenarios",
    srcs = [
        "check.cc",
        "expected.cc",
        "passes.cc",
        "scenario.cc",
        "state.cc",
    ],
    hdrs = [
        "check.h",
        "scenario.h",
    ],
    optimize = False,
    visibility = [
        "//tests:__subpackages__",
        "//tests/cuda:__subpackages__",
    ],
    deps = [
        ":wrapper",
        "//:tandem",
        "@tandem_googletest//:gtest",
    ],
)

tandem_test(
    name = "scenarios_test",
    tags = ["core"],
    deps = [":scenarios"],
)
