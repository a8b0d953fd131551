load("//tools:rules.bzl", "tandem_library", "tandem_test")

# What tandem.h includes.
filegroup(
    name = "public_headers",
    srcs = [
        "anomaly.h",
        "cpu_settings.h",
        "device.h",
        "dtype.h",
        "error.h",
        "memory.h",
        "profiler.h",
        "scalar.h",
        "shape.h",
        "warnings.h",
    ],
    visibility = ["//:__pkg__"],
)

# The vocabulary that users see.
tandem_library(
    name = "types",
    srcs = [
        "cpu_settings.cc",
        "device.cc",
        "dtype.cc",
        "out_of_memory.cc",
        "shape.cc",
        "warnings.cc",
    ],
    hdrs = [
        "cpu_settings.h",
        "device.h",
        "dtype.h",
        "error.h",
        "fail.h",
        "memory.h",
        "out_of_memory.h",
        "scalar.h",
        "shape.h",
        "warnings.h",
    ],
    visibility = ["//:__subpackages__"],
)

tandem_library(
    name = "cache_folder",
    srcs = ["cache_folder.cc"],
    hdrs = ["cache_folder.h"],
    visibility = [
        "//cuda:__subpackages__",
        "//demos/support:__pkg__",
    ],
)

# Primitives and kernels as data, and the interface that runs them: all that a
# back end needs.
tandem_library(
    name = "ir",
    srcs = [
        "allocator.cc",
        "call.cc",
        "fork.cc",
        "kernel.cc",
        "kernel_builder.cc",
        "layout.cc",
        "recycled.cc",
    ],
    hdrs = [
        "allocator.h",
        "backend.h",
        "call.h",
        "fork.h",
        "half.h",
        "hash_map.h",
        "kernel.h",
        "kernel_builder.h",
        "layout.h",
        "lru_cache.h",
        "op.h",
        "random_bits.h",
        "recycled.h",
    ],
    visibility = [
        "//compiler:__pkg__",
        "//cuda:__subpackages__",
        "//tensor/cpu:__pkg__",
    ],
    deps = [
        ":types",
        "@tandem_abseil",
    ],
)

# Arrays, and the primitives applied to them.
tandem_library(
    name = "tensor",
    srcs = [
        "anomaly.cc",
        "apply.cc",
        "array.cc",
        "backends.cc",
        "elementwise.cc",
        "invocation.cc",
        "profiler.cc",
        "random.cc",
        "recorder.cc",
        "routines.cc",
        "shared_memory.cc",
        "storage.cc",
        "timeline.cc",
    ],
    hdrs = [
        "anomaly.h",
        "apply.h",
        "array.h",
        "backends.h",
        "elementwise.h",
        "invocation.h",
        "profiler.h",
        "random.h",
        "recorder.h",
        "routines.h",
        "shared_memory.h",
        "storage.h",
        "timeline.h",
    ],
    visibility = [
        "//:__pkg__",
        "//autograd:__pkg__",
        "//benchmarks:__pkg__",
        "//compiler:__pkg__",
        "//cuda:__pkg__",
        "//nn:__subpackages__",
        "//tests:__pkg__",
        "//tests/random_programs:__pkg__",
    ],
    deps = [
        ":ir",
        ":types",
        "//tensor/cpu",
        "@tandem_abseil",
    ],
)

tandem_test(
    name = "ir_test",
    srcs = [
        "allocator_test.cc",
        "layout_test.cc",
        "warnings_test.cc",
    ],
    tags = ["core"],
    deps = [":ir"],
)
