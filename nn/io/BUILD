load("//tools:rules.bzl", "tandem_library", "tandem_test")

tandem_library(
    name = "io",
    srcs = [
        "checkpoint.cc",
        "codecs.h",
        "idx.cc",
        "image.cc",
        "input_file.cc",
        "input_file.h",
        "jpeg.cc",
        "npy.cc",
        "png.cc",
        "safetensors.cc",
        "safetensors_header.cc",
        "safetensors_header.h",
        "stored_array.cc",
        "stored_array.h",
    ],
    hdrs = [
        "checkpoint.h",
        "idx.h",
        "image.h",
        "npy.h",
        "safetensors.h",
    ],
    implementation_deps = [
        ":atomic_file",
        ":file_kind",
        "//tensor",
        "//tensor:types",
        "@abseil",
        "@jpeg",
        "@json",
        "@png",
        "@zlib",
    ],
    visibility = [
        "//:__pkg__",
        "//nn:__subpackages__",
    ],
    deps = [
        "//autograd",
        "//nn:state_dict",
    ],
)

tandem_library(
    name = "dlpack",
    srcs = ["dlpack.cc"],
    hdrs = ["dlpack.h"],
    implementation_deps = [
        "//tensor",
        "//tensor:types",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//autograd",
        "@dlpack",
    ],
)

tandem_library(
    name = "atomic_file",
    srcs = ["atomic_file.cc"],
    hdrs = ["atomic_file.h"],
    implementation_deps = [
        "//tensor:types",
        "@abseil",
    ],
    visibility = ["//demos:__subpackages__"],
)

tandem_library(
    name = "file_kind",
    srcs = ["file_kind.cc"],
    hdrs = ["file_kind.h"],
    implementation_deps = ["@abseil"],
    visibility = ["//nn/data:__pkg__"],
)

tandem_library(
    name = "test_files",
    testonly = True,
    srcs = ["test_files.cc"],
    hdrs = ["test_files.h"],
    visibility = [
        "//cuda:__subpackages__",
        "//demos:__subpackages__",
        "//nn:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":example_files",
        "//tensor:types",
        "@googletest//:gtest",
    ],
)

tandem_library(
    name = "example_files",
    testonly = True,
    srcs = ["example_files.cc"],
    hdrs = ["example_files.h"],
    implementation_deps = [
        "@jpeg",
        "@png",
        "@zlib",
    ],
    visibility = ["//nn:__subpackages__"],
)

tandem_test(
    name = "io_test",
    srcs = [
        "atomic_file_test.cc",
        "idx_test.cc",
        "image_test.cc",
        "npy_test.cc",
        "safetensors_test.cc",
    ],
    tags = ["core"],
    deps = [
        ":atomic_file",
        ":io",
        ":test_files",
        "@png",
    ],
)

tandem_test(
    name = "checkpoint_test",
    data = ["testdata/version_1.safetensors"],
    deps = [
        ":test_files",
        "//:tandem",
    ],
)

tandem_test(
    name = "dlpack_test",
    tags = ["core"],
    deps = [
        ":dlpack",
        "//tests/ops:expect",
    ],
)
