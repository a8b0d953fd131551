load("//tools:rules.bzl", "tandem_library", "tandem_test")

_HEADERS = [
    "activations.h",
    "batch_norm.h",
    "clone.h",
    "conv.h",
    "dropout.h",
    "embedding.h",
    "function_layer.h",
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
    "packed_sequence.h",
    "pooling.h",
    "recurrent.h",
    "replacing.h",
    "repr.h",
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

# Layers and losses are written as a user's would be: they see the public
# headers and have no dependencies, so including any other header fails the build.
tandem_library(
    name = "layers",
    srcs = glob(
        [
            "layers/*.cc",
            "layers/*.h",
            "losses/*.cc",
        ],
        exclude = ["*/*_test.cc"],
    ),
    hdrs = [
        ":public_headers",
        "//autograd:public_headers",
        "//compiler:public_headers",
        "//tensor:public_headers",
    ],
)

tandem_library(
    name = "nn",
    srcs = [
        "functional/recurrent.cc",
        "module/clone.cc",
        "module/layer.cc",
        "module/module.cc",
        "module/module_bytes.cc",
        "module/module_members.cc",
        "module/module_text.cc",
        "module/replacing.cc",
        "module/sequential.cc",
    ],
    hdrs = _HEADERS,
    implementation_deps = [":layers"],
    visibility = [
        "//:__pkg__",
        "//nn:__subpackages__",
        "//python:__pkg__",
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
        "layers/functions_test.cc",
        "layers/init_test.cc",
        "layers/layers_test.cc",
        "layers/packed_sequence_test.cc",
        "layers/sequence_layers_test.cc",
        "module/inspection_test.cc",
        "module/members_test.cc",
        "module/module_test.cc",
        "module/placement_test.cc",
        "module/replacing_test.cc",
        "module/warnings_test.cc",
    ],
    tags = ["core"],
    deps = [
        ":nn",
        "//nn/io:test_files",
        "//tests/ops:expect",
    ],
)
