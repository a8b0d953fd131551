load("//tools:rules.bzl", "tandem_library", "tandem_test")

_HEADERS = [
    "linalg.h",
    "special.h",
]

# What tandem.h includes.
filegroup(
    name = "public_headers",
    srcs = _HEADERS,
    visibility = ["//:__pkg__"],
)

tandem_library(
    name = "math",
    srcs = [
        "gamma_distribution.cc",
        "linalg.cc",
        "special.cc",
    ],
    hdrs = _HEADERS,
    implementation_deps = [
        "//compiler",
        "//tensor",
        "//tensor:types",
    ],
    visibility = [
        "//:__pkg__",
        "//nn:__subpackages__",
        "//python:__pkg__",
    ],
    deps = ["//autograd"],
)

tandem_test(
    name = "math_test",
    tags = ["core"],
    deps = [
        ":math",
        "//tests/ops:expect",
    ],
)
