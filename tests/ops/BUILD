load("//tools:rules.bzl", "tandem_library", "tandem_test")

package(default_testonly = True)

tandem_library(
    name = "reference",
    srcs = [
        "reference.cc",
        "reference_layers.cc",
        "values.cc",
    ],
    hdrs = [
        "reference.h",
        "reference_layers.h",
        "values.h",
    ],
    visibility = [
        "//tests:__subpackages__",
        "//tests/cuda:__subpackages__",
    ],
    deps = ["//:tandem"],
)

tandem_library(
    name = "samples",
    srcs = [
        "checks.cc",
        "trial.cc",
    ],
    hdrs = [
        "checks.h",
        "trial.h",
    ],
    visibility = [
        "//tests:__subpackages__",
        "//tests/cuda:__subpackages__",
    ],
    deps = [
        ":reference",
        ":table",
        "//:tandem",
    ],
)

tandem_library(
    name = "table",
    srcs = [
        "rows.h",
        "samples.cc",
    ] + glob(["*_rows.cc"]),
    hdrs = ["samples.h"],
    # Hundreds of lambdas, which only call optimised code.
    optimize = False,
    visibility = [
        "//tests:__subpackages__",
        "//tests/cuda:__subpackages__",
    ],
    deps = [
        ":reference",
        "//:tandem",
    ],
)

tandem_test(
    name = "samples_test",
    tags = ["core"],
    deps = [
        ":samples",
        ":table",
    ],
)

tandem_library(
    name = "expect",
    srcs = ["expect.cc"],
    hdrs = ["expect.h"],
    optimize = False,
    visibility = [
        "//nn:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":reference",
        "//:tandem",
        "@tandem_googletest//:gtest",
    ],
)

tandem_test(
    name = "windows_test",
    srcs = [
        "conv_test.cc",
        "pool_test.cc",
    ],
    tags = ["core"],
    deps = [":reference"],
)

tandem_test(
    name = "dtypes_and_derived_test",
    srcs = [
        "default_dtype_test.cc",
        "derived_test.cc",
        "small_integers_test.cc",
    ],
    deps = [
        ":expect",
        "//nn/io:dlpack",
    ],
)

tandem_test(
    name = "behavior_test",
    srcs = [
        "composites_test.cc",
        "edges_test.cc",
        "errors_test.cc",
        "factories_test.cc",
        "half_composites_test.cc",
        "half_test.cc",
        "literals.h",
        "random_test.cc",
        "singular_points_test.cc",
        "sort_and_scan_test.cc",
        "types_test.cc",
    ],
    tags = ["core"],
    deps = [":expect"],
)
