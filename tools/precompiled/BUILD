load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools:rules.bzl", "LIBRARY_COPTS", "PERIPHERAL_COPTS", "TEST_COPTS")
load(":rule.bzl", "precompiled_header")

package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "headers",
    hdrs = ["library.h"],
    deps = ["@tandem_abseil"],
)

cc_library(
    name = "tandem_headers",
    hdrs = ["//:packaged_headers"],
    deps = [":headers"],
)

[precompiled_header(
    name = name,
    copts = LIBRARY_COPTS,
    header = header,
    tags = ["manual"],
    deps = [":headers"],
) for name, header in [
    ("library", "library.h"),
    ("sanitized_heavy", "heavy.h"),
]]

# The library's flags differ from the peripheral ones only when it alone is sanitized.
alias(
    name = "heavy",
    actual = select({
        "//tools:sanitize_library": ":sanitized_heavy",
        "//conditions:default": ":peripheral",
    }),
)

precompiled_header(
    name = "peripheral",
    copts = PERIPHERAL_COPTS,
    header = "heavy.h",
    deps = [":headers"],
)

precompiled_header(
    name = "program",
    copts = PERIPHERAL_COPTS,
    header = "heavy.h",
    with_tandem = True,
    deps = [":tandem_headers"],
)

precompiled_header(
    name = "test",
    testonly = True,
    copts = TEST_COPTS,
    header = "test.h",
    with_tandem = True,
    deps = [
        ":tandem_headers",
        "@tandem_googletest//:gtest",
    ],
)
