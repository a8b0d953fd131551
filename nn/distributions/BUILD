load("//tools:rules.bzl", "tandem_library", "tandem_test")

_HEADERS = [
    "continuous.h",
    "discrete.h",
    "distribution.h",
    "gamma.h",
    "independent.h",
    "location_scale.h",
    "mixture.h",
    "multivariate_normal.h",
    "transforms.h",
]

# What tandem.h includes.
filegroup(
    name = "public_headers",
    srcs = _HEADERS,
    visibility = ["//:__pkg__"],
)

tandem_library(
    name = "distributions",
    srcs = [
        "by_name.cc",
        "continuous.cc",
        "discrete.cc",
        "distribution.cc",
        "gamma.cc",
        "independent.cc",
        "kl_divergence.cc",
        "location_scale.cc",
        "mixture.cc",
        "multivariate_normal.cc",
        "parameters.cc",
        "parameters.h",
        "transforms.cc",
    ],
    hdrs = _HEADERS + ["by_name.h"],
    implementation_deps = [
        "//nn",
        "//nn/math",
        "//tensor",
        "//tensor:types",
    ],
    visibility = [
        "//:__pkg__",
        "//python:__pkg__",
    ],
    deps = ["//autograd"],
)

tandem_test(
    name = "distributions_test",
    tags = ["core"],
    deps = [
        ":distributions",
        "//tests/ops:expect",
    ],
)
