load("//tools:rules.bzl", "tandem_library", "tandem_test")

_HEADERS = [
    "continuous.h",
    "discrete.h",
    "distribution.h",
    "independent.h",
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
        "continuous.cc",
        "discrete.cc",
        "distribution.cc",
        "independent.cc",
        "kl_divergence.cc",
        "parameters.cc",
        "parameters.h",
    ],
    hdrs = _HEADERS,
    implementation_deps = [
        "//nn",
        "//tensor",
        "//tensor:types",
    ],
    visibility = ["//:__pkg__"],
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
