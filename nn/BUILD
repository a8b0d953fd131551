load("//tools:rules.bzl", "tandem_library", "tandem_test")

_HEADERS = [
    "activations.h",
    "attention.h",
    "batch_norm.h",
    "conv.h",
    "dropout.h",
    "embedding.h",
    "init.h",
    "linear.h",
    "losses.h",
    "module.h",
    "module_list.h",
    "normalization.h",
    "pooling.h",
    "resampling.h",
    "sequential.h",
    "spectral_norm.h",
]

# What tandem.h includes.
filegroup(
    name = "public_headers",
    srcs = _HEADERS + ["state_dict.h"],
    visibility = ["//:__pkg__"],
)

tandem_library(
    name = "nn",
    srcs = [
        "activations.cc",
        "attention.cc",
        "batch_norm.cc",
        "conv.cc",
        "default_init.h",
        "dropout.cc",
        "embedding.cc",
        "init.cc",
        "linear.cc",
        "losses.cc",
        "module.cc",
        "normalization.cc",
        "pooling.cc",
        "resampling.cc",
        "sequential.cc",
        "spectral_norm.cc",
    ],
    hdrs = _HEADERS,
    visibility = [
        "//:__pkg__",
        "//nn:__subpackages__",
    ],
    deps = [
        ":state_dict",
        "//autograd",
        "//tensor",
        "//tensor:types",
        "@tandem_abseil",
    ],
)

tandem_library(
    name = "state_dict",
    srcs = ["state_dict.cc"],
    hdrs = ["state_dict.h"],
    visibility = [
        "//:__pkg__",
        "//nn:__subpackages__",
    ],
    deps = [
        "//autograd",
        "//tensor:types",
    ],
)

tandem_test(
    name = "nn_test",
    srcs = [
        "layers_test.cc",
        "models_test.cc",
        "module_test.cc",
        "warnings_test.cc",
    ],
    tags = ["core"],
    deps = [
        ":nn",
        "//nn/io:test_files",
        "//tests/ops:expect",
    ],
)
