load("//tools:rules.bzl", "tandem_library", "tandem_test")

tandem_library(
    name = "io",
    srcs = [
        "idx.cc",
        "image.cc",
        "npy.cc",
    ],
    hdrs = [
        "idx.h",
        "image.h",
        "npy.h",
    ],
    implementation_deps = [
        ":atomic_file",
        ":file_kind",
        ":input_file",
        "//tensor:types",
        "@abseil",
        "@png",
    ],
    visibility = [
        "//:__pkg__",
        "//demos:__subpackages__",
    ],
    deps = ["//autograd"],
)

tandem_library(
    name = "atomic_file",
    srcs = ["atomic_file.cc"],
    hdrs = ["atomic_file.h"],
    implementation_deps = [
        "//tensor:types",
        "@abseil",
    ],
    visibility = ["//demos/support:__pkg__"],
)

tandem_library(
    name = "file_kind",
    srcs = ["file_kind.cc"],
    hdrs = ["file_kind.h"],
    implementation_deps = ["@abseil"],
)

tandem_library(
    name = "input_file",
    srcs = ["input_file.cc"],
    hdrs = ["input_file.h"],
    implementation_deps = [
        "//tensor:types",
        "@abseil",
        "@zlib",
    ],
)

tandem_library(
    name = "test_files",
    testonly = True,
    srcs = ["test_files.cc"],
    hdrs = ["test_files.h"],
    implementation_deps = ["@zlib"],
    visibility = [
        "//cuda:__subpackages__",
        "//demos:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//tensor:types",
        "@googletest//:gtest",
    ],
)

tandem_test(
    name = "atomic_file_test",
    tags = ["core"],
    deps = [
        ":atomic_file",
        ":test_files",
    ],
)

tandem_test(
    name = "idx_test",
    tags = ["core"],
    deps = [
        ":io",
        ":test_files",
    ],
)

tandem_test(
    name = "image_test",
    tags = ["core"],
    deps = [
        ":io",
        ":test_files",
        "@png",
    ],
)

tandem_test(
    name = "npy_test",
    deps = [
        ":io",
        ":test_files",
    ],
)
