load("//tools:rules.bzl", "tandem_library", "tandem_test")

_HEADERS = [
    "batches.h",
    "color.h",
    "epoch.h",
    "image_folder.h",
    "loader.h",
    "sampler.h",
    "transforms.h",
]

# What tandem.h includes.
filegroup(
    name = "public_headers",
    srcs = _HEADERS,
    visibility = ["//:__pkg__"],
)

tandem_library(
    name = "data",
    srcs = [
        "batches.cc",
        "color.cc",
        "draw.h",
        "image_folder.cc",
        "loader.cc",
        "sampler.cc",
        "transforms.cc",
    ],
    hdrs = _HEADERS,
    copts = ["-fopenmp-simd"],
    implementation_deps = [
        ":picture_files",
        "//tensor",
        "//tensor:types",
    ],
    visibility = ["//:__pkg__"],
    deps = [
        "//autograd",
        "//nn:state_dict",
        "//nn/io",
    ],
)

tandem_library(
    name = "picture_files",
    srcs = ["picture_files.cc"],
    hdrs = ["picture_files.h"],
    implementation_deps = [
        "//nn/io:file_kind",
        "//tensor:types",
        "@tandem_abseil",
    ],
    visibility = ["//demos:__subpackages__"],
)

tandem_test(
    name = "data_test",
    srcs = [
        "batches_test.cc",
        "images_test.cc",
        "loader_test.cc",
    ],
    tags = ["core"],
    deps = [
        ":data",
        "//nn/io:test_files",
        "//tests/ops:expect",
    ],
)
