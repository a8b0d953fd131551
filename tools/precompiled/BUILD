load("//tools:rules.bzl", "LIBRARY_COPTS", "TEST_COPTS")
load(":rule.bzl", "precompiled_header")

package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "headers",
    hdrs = ["library.h"],
    deps = ["@tandem_abseil"],
)

precompiled_header(
    name = "library",
    copts = LIBRARY_COPTS,
    header = "library.h",
    deps = [":headers"],
)

precompiled_header(
    name = "test",
    testonly = True,
    copts = TEST_COPTS,
    header = "test.h",
    deps = [
        ":headers",
        "@tandem_googletest//:gtest",
    ],
)
