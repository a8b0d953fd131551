load("//tools:rules.bzl", "tandem_library", "tandem_test")

_HEADERS = [
    "activations.h",
    "attention.h",
    "batch_norm.h",
    "clone.h",
    "conv.h",
    "dropout.h",
    "embedding.h",
    "grid_sample.h",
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
    "recurrent_cells.h",
    "resampling.h",
    "sequential.h",
    "spectral_norm.h",
    "stft.h",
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
        "activations.cc",
        "attention.cc",
        "batch_norm.cc",
        "clone.cc",
        "conv.cc",
        "conv_forms.cc",
        "default_init.h",
        "dropout.cc",
        "embedding.cc",
        "grid_sample.cc",
        "init.cc",
        "layer.cc",
        "linear.cc",
        "losses.cc",
        "module.cc",
        "module_bytes.cc",
        "module_members.cc",
        "module_text.cc",
        "multihead_attention.cc",
        "normalization.cc",
        "pooling.cc",
        "printed.h",
        "recurrence.h",
        "recurrent.cc",
        "recurrent_cells.cc",
        "resampling.cc",
        "sequential.cc",
        "spectral_norm.cc",
        "stft.cc",
        "transformer.cc",
        "weight_norm.cc",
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
        "inspection_test.cc",
        "layers_test.cc",
        "members_test.cc",
        "models_test.cc",
        "module_test.cc",
        "sequence_layers_test.cc",
        "warnings_test.cc",
    ],
    tags = ["core"],
    deps = [
        ":nn",
        "//nn/io:test_files",
        "//tests/ops:expect",
    ],
)
