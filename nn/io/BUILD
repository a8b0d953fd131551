load("//tools:rules.bzl", "tandem_library", "tandem_test")

# What tandem.h includes.
filegroup(
    name = "public_headers",
    srcs = [
        "checkpoint.h",
        "grid.h",
        "idx.h",
        "image.h",
        "mapped_file.h",
        "npy.h",
        "safetensors.h",
        "weights.h",
    ],
    visibility = ["//:__pkg__"],
)

tandem_library(
    name = "io",
    srcs = [
        "file/input_file.cc",
        "file/input_file.h",
        "file/mapped_file.cc",
        "idx.cc",
        "images/codecs.h",
        "images/grid.cc",
        "images/image.cc",
        "images/jpeg.cc",
        "images/magick.cc",
        "images/png.cc",
        "images/pnm.cc",
        "images/tiff_tags.cc",
        "images/webp.cc",
        "weights/checkpoint.cc",
        "weights/entries.cc",
        "weights/entries.h",
        "weights/npy.cc",
        "weights/numpy_array.cc",
        "weights/pickle.cc",
        "weights/pickle.h",
        "weights/pickled_keys.cc",
        "weights/pickled_tensors.cc",
        "weights/pickled_tensors.h",
        "weights/safetensors.cc",
        "weights/shard_index.cc",
        "weights/sparse.cc",
        "weights/stored_array.cc",
        "weights/stored_array.h",
        "weights/torch_file.cc",
        "weights/weight_formats.h",
        "weights/weights.cc",
        "weights/zip_archive.cc",
        "weights/zip_archive.h",
    ],
    hdrs = [
        "checkpoint.h",
        "grid.h",
        "idx.h",
        "image.h",
        "mapped_file.h",
        "npy.h",
        "safetensors.h",
        "weights.h",
    ],
    implementation_deps = [
        ":atomic_file",
        ":file_kind",
        "//tensor",
        "//tensor:types",
        "@tandem_abseil",
        "@tandem_jpeg",
        "@tandem_json",
        "@tandem_magick",
        "@tandem_openmp",
        "@tandem_png",
        "@tandem_tiff",
        "@tandem_turbojpeg",
        "@tandem_webp",
        "@tandem_zip",
        "@tandem_zlib",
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

exports_files(
    ["dlpack.h"],
    visibility = ["//:__pkg__"],
)

tandem_library(
    name = "dlpack",
    srcs = ["dlpack.cc"],
    hdrs = ["dlpack.h"],
    implementation_deps = [
        "//autograd",
        "//tensor",
        "//tensor:types",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//:tandem",
        "@tandem_dlpack",
    ],
)

tandem_library(
    name = "atomic_file",
    srcs = ["file/atomic_file.cc"],
    hdrs = ["file/atomic_file.h"],
    implementation_deps = [
        "//tensor:types",
        "@tandem_abseil",
    ],
    visibility = [
        "//demos:__subpackages__",
        "//nn/export:__pkg__",
        "//python:__pkg__",
    ],
)

tandem_library(
    name = "file_kind",
    srcs = ["file/file_kind.cc"],
    hdrs = ["file/file_kind.h"],
    implementation_deps = ["@tandem_abseil"],
    visibility = ["//nn/data:__pkg__"],
)

tandem_library(
    name = "test_files",
    testonly = True,
    srcs = ["test_files.cc"],
    hdrs = [
        "test_files.h",
        "test_warnings.h",
    ],
    visibility = [
        "//cuda:__subpackages__",
        "//demos:__subpackages__",
        "//nn:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":example_files",
        "//tensor:types",
        "@tandem_googletest//:gtest",
    ],
)

tandem_library(
    name = "example_files",
    testonly = True,
    srcs = [
        "example_files.cc",
        "weights/example_pickles.cc",
    ],
    hdrs = [
        "example_files.h",
        "weights/example_pickles.h",
    ],
    implementation_deps = [
        "@tandem_jpeg",
        "@tandem_png",
        "@tandem_zlib",
    ],
    visibility = [
        "//benchmarks:__pkg__",
        "//nn:__subpackages__",
    ],
)

filegroup(
    name = "pictures",
    srcs = glob(["testdata/six.*"]),
    visibility = ["//nn/io/fuzz:__pkg__"],
)

tandem_test(
    name = "io_test",
    srcs = [
        "file/atomic_file_test.cc",
        "file/mapped_file_test.cc",
        "idx_test.cc",
        "images/image_test.cc",
        "weights/npy_test.cc",
        "weights/pickled_objects_test.cc",
        "weights/safetensors_test.cc",
        "weights/test_pickles.h",
        "weights/weights_test.cc",
    ],
    data = [":pictures"],
    tags = ["core"],
    deps = [
        ":atomic_file",
        ":io",
        ":test_files",
        "@tandem_png",
    ],
)

tandem_test(
    name = "checkpoint_test",
    srcs = ["weights/checkpoint_test.cc"],
    data = [
        "testdata/version_1.safetensors",
        "testdata/version_1_optimizers.safetensors",
        "testdata/version_1_spectral.safetensors",
    ],
    deps = [
        ":test_files",
        "//:tandem",
    ],
)

tandem_test(
    name = "out_of_memory_test",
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
