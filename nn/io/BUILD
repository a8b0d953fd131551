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
        "checkpoint.cc",
        "codecs.h",
        "entries.cc",
        "entries.h",
        "grid.cc",
        "idx.cc",
        "image.cc",
        "input_file.cc",
        "input_file.h",
        "jpeg.cc",
        "magick.cc",
        "mapped_file.cc",
        "npy.cc",
        "numpy_array.cc",
        "numpy_array.h",
        "pickle.cc",
        "pickle.h",
        "pickled_keys.cc",
        "pickled_keys.h",
        "pickled_tensors.cc",
        "pickled_tensors.h",
        "png.cc",
        "pnm.cc",
        "safetensors.cc",
        "safetensors_header.cc",
        "safetensors_header.h",
        "shard_index.cc",
        "sparse.cc",
        "sparse.h",
        "stored_array.cc",
        "stored_array.h",
        "tiff_tags.cc",
        "torch_file.cc",
        "webp.cc",
        "weight_formats.h",
        "weights.cc",
        "zip_archive.cc",
        "zip_archive.h",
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
    srcs = ["atomic_file.cc"],
    hdrs = ["atomic_file.h"],
    implementation_deps = [
        "//tensor:types",
        "@tandem_abseil",
    ],
    visibility = [
        "//demos:__subpackages__",
        "//nn/export:__pkg__",
    ],
)

tandem_library(
    name = "file_kind",
    srcs = ["file_kind.cc"],
    hdrs = ["file_kind.h"],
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
        "example_pickles.cc",
    ],
    hdrs = [
        "example_files.h",
        "example_pickles.h",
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
        "atomic_file_test.cc",
        "idx_test.cc",
        "image_test.cc",
        "mapped_file_test.cc",
        "npy_test.cc",
        "pickled_objects_test.cc",
        "safetensors_test.cc",
        "weights_test.cc",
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
