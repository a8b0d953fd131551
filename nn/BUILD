load("//tools:rules.bzl", "tandem_library", "tandem_test")

_HEADERS = [
    "activations.h",
    "batch_norm.h",
    "clone.h",
    "conv.h",
    "dropout.h",
    "embedding.h",
    "init.h",
    "linear.h",
    "losses.h",
    "module.h",
    "module_access.h",
    "module_bytes.h",
    "module_dict.h",
    "module_list.h",
    "multihead_attention.h",
    "normalization.h",
    "pooling.h",
    "recurrent.h",
    "resampling.h",
    "sequential.h",
    "spectral_norm.h",
    "transformer.h",
    "weight_norm.h",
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
        "functional/recurrent.cc",
        "layers/activations.cc",
        "layers/batch_norm.cc",
        "layers/conv.cc",
        "layers/default_init.h",
        "layers/dropout.cc",
        "layers/embedding.cc",
        "layers/init.cc",
        "layers/linear.cc",
        "layers/multihead_attention.cc",
        "layers/normalization.cc",
        "layers/pooling.cc",
        "repr.h",
        "layers/recurrent.cc",
        "layers/spectral_norm.cc",
        "layers/transformer.cc",
        "layers/weight_norm.cc",
        "losses/losses.cc",
        "module/clone.cc",
        "module/layer.cc",
        "module/module.cc",
        "module/module_bytes.cc",
        "module/module_members.cc",
        "module/module_text.cc",
        "module/sequential.cc",
    ],
    hdrs = _HEADERS,
    visibility = [
        "//:__pkg__",
        "//nn:__subpackages__",
    ],
    deps = [
        ":state_dict",
        "//autograd",
        "//compiler",
        "//tensor",
        "//tensor:types",
        "@tandem_abseil",
    ],
)

tandem_library(
    name = "state_dict",
    srcs = ["module/state_dict.cc"],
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
        "layers/layers_test.cc",
        "layers/models_test.cc",
        "layers/sequence_layers_test.cc",
        "module/inspection_test.cc",
        "module/members_test.cc",
        "module/module_test.cc",
        "module/warnings_test.cc",
    ],
    tags = ["core"],
    deps = [
        ":nn",
        "//nn/io:test_files",
        "//tests/ops:expect",
    ],
)
