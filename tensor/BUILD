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
        "fail.h",
        "generator.h",
        "memory.h",
        "profiler.h",
        "runtime/recycled.h",
        "scalar.h",
        "shape.h",
        "threads.h",
        "version.h",
        "warnings.h",
    ],
    visibility = [
        "//:__pkg__",
        "//nn:__pkg__",
    ],
)

# The vocabulary that users see.
tandem_library(
    name = "types",
    srcs = [
        "core/out_of_memory.cc",
        "cpu_settings.cc",
        "device.cc",
        "dtype.cc",
        "runtime/thread_state.cc",
        "shape.cc",
        "warnings.cc",
    ],
    hdrs = [
        "core/out_of_memory.h",
        "cpu_settings.h",
        "device.h",
        "dtype.h",
        "error.h",
        "fail.h",
        "memory.h",
        "runtime/thread_state.h",
        "scalar.h",
        "shape.h",
        "warnings.h",
    ],
    visibility = ["//:__subpackages__"],
)

tandem_library(
    name = "cache_folder",
    srcs = ["runtime/cache_folder.cc"],
    hdrs = ["runtime/cache_folder.h"],
    visibility = [
        "//cuda:__subpackages__",
        "//demos/support:__pkg__",
        "//tests/cuda:__subpackages__",
    ],
)

exports_files(
    ["ir/pointwise_bodies.h"],
    visibility = ["//cuda/device:__pkg__"],
)

# Primitives and kernels as data, and the interface that runs them: all that a
# back end needs.
tandem_library(
    name = "ir",
    srcs = [
        "ir/interned_layout.cc",
        "ir/kernel_builder.cc",
        "ir/layout.cc",
        "ir/matrices.cc",
        "ir/op_spec.cc",
        "ir/resampling.cc",
        "runtime/allocator.cc",
        "runtime/arena.cc",
        "runtime/arena.h",
        "runtime/fork.cc",
        "runtime/recycled.cc",
    ],
    hdrs = [
        "ir/half.h",
        "ir/interned_layout.h",
        "ir/kernel.h",
        "ir/kernel_builder.h",
        "ir/kernel_group.h",
        "ir/layout.h",
        "ir/matrices.h",
        "ir/op.h",
        "ir/op_spec.h",
        "ir/random_bits.h",
        "ir/resampling.h",
        "runtime/allocator.h",
        "runtime/backend.h",
        "runtime/device_limits.h",
        "runtime/fork.h",
        "runtime/hash_map.h",
        "runtime/lru_cache.h",
        "runtime/recycled.h",
    ],
    textual_hdrs = ["ir/pointwise_bodies.h"],
    visibility = [
        "//compiler:__pkg__",
        "//cuda:__subpackages__",
        "//tensor/cpu:__pkg__",
        "//tests/cpu:__pkg__",
        "//tests/cuda:__subpackages__",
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
        "core/apply.cc",
        "core/array.cc",
        "core/bounds.cc",
        "core/execute.cc",
        "core/mirror.cc",
        "core/op_call.cc",
        "core/shared_memory.cc",
        "core/shown_layout.cc",
        "core/widened_call.cc",
        "generator.cc",
        "memory.cc",
        "ops/copy.cc",
        "ops/pointwise.cc",
        "ops/random.cc",
        "ops/reduce.cc",
        "ops/routines.cc",
        "profiler.cc",
        "runtime/find_backend.cc",
        "runtime/timeline.cc",
        "threads.cc",
        "trace/recomputation.cc",
        "trace/replay.cc",
        "trace/trace.cc",
    ],
    hdrs = [
        "anomaly.h",
        "core/apply.h",
        "core/array.h",
        "core/bounds.h",
        "core/mirror.h",
        "core/op_call.h",
        "core/shared_memory.h",
        "core/shown_layout.h",
        "core/storage.h",
        "generator.h",
        "ops/ops.h",
        "profiler.h",
        "runtime/find_backend.h",
        "runtime/recorder.h",
        "runtime/timeline.h",
        "threads.h",
        "trace/recomputation.h",
        "trace/replay.h",
        "trace/trace.h",
    ],
    visibility = [
        "//:__pkg__",
        "//autograd:__pkg__",
        "//benchmarks:__pkg__",
        "//compiler:__pkg__",
        "//cuda:__pkg__",
        "//nn:__subpackages__",
        "//python:__pkg__",
        "//tests:__pkg__",
        "//tests/contract:__pkg__",
        "//tests/cpu:__pkg__",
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
        "ir/layout_test.cc",
        "runtime/allocator_test.cc",
        "warnings_test.cc",
    ],
    tags = ["core"],
    deps = [":ir"],
)

tandem_library(
    name = "test_seed",
    testonly = True,
    srcs = ["test_seed.cc"],
    optimize = False,
    visibility = ["//:__subpackages__"],
    deps = [
        ":tensor",
        "@tandem_googletest//:gtest",
    ],
)

tandem_test(
    name = "tensor_test",
    srcs = [
        "dtype_test.cc",
        "ops/random_test.cc",
    ],
    deps = [
        ":tensor",
        ":types",
    ],
)
