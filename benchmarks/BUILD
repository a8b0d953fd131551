load("//tools:rules.bzl", "HIGHWAY_COPTS", "tandem_binary", "tandem_library", "tandem_test")

tandem_library(
    name = "gpt",
    srcs = ["gpt.cc"],
    hdrs = ["gpt.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//:tandem"],
)

tandem_library(
    name = "workloads",
    srcs = [
        "models.cc",
        "workloads.cc",
    ],
    hdrs = [
        "blocks.h",
        "learner.h",
        "models.h",
        "workloads.h",
    ],
    visibility = [
        "//tests:__subpackages__",
        "//tests/cuda:__subpackages__",
    ],
    deps = [
        ":gpt",
        "//:tandem",
        "//demos:nets",
    ],
)

tandem_library(
    name = "real_size",
    srcs = ["real_size.cc"],
    hdrs = ["real_size.h"],
    visibility = ["//tests/cuda:__subpackages__"],
    deps = [
        ":gpt",
        ":workloads",
        "//:tandem",
        "//demos:nets",
    ],
)

tandem_library(
    name = "full_size",
    srcs = ["full_size.cc"],
    hdrs = ["full_size.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":gpt",
        ":real_size",
        ":workloads",
        "//:tandem",
    ],
)

tandem_test(
    name = "real_size_test",
    deps = [
        ":real_size",
        "//:tandem",
    ],
)

tandem_library(
    name = "steps_main",
    srcs = ["steps.cc"],
    visibility = ["//tests/cuda:__subpackages__"],
    deps = [
        ":full_size",
        ":real_size",
        ":workloads",
        "//:tandem",
        "//cuda",
        "//demos/support:cli",
        "//demos/support:device_flag",
        "//demos/support:precision_flag",
        "@tandem_abseil",
        "@tandem_benchmark",
    ],
)

tandem_binary(
    name = "steps",
    visibility = [
        "//cuda:__pkg__",
        "//tests/cuda:__subpackages__",
    ],
    deps = [":steps_main"],
)

tandem_binary(
    name = "overhead",
    srcs = ["overhead.cc"],
    deps = [
        "//:tandem",
        "@tandem_benchmark",
    ],
)

tandem_binary(
    name = "cliffs",
    srcs = ["cliffs.cc"],
    deps = [
        ":gpt",
        "//:tandem",
    ],
)

tandem_binary(
    name = "division",
    srcs = ["division.cc"],
    deps = [
        ":full_size",
        "//:tandem",
        "//demos/support:cli",
        "//demos/support:precision_flag",
        "//tensor",
        "//tensor/cpu:runtime",
        "@tandem_abseil",
    ],
)

tandem_binary(
    name = "recompute",
    srcs = ["recompute.cc"],
    deps = [
        ":gpt",
        "//:tandem",
    ],
)

tandem_library(
    name = "peaks",
    srcs = ["peaks.cc"],
    hdrs = ["peaks.h"],
    copts = HIGHWAY_COPTS,
    deps = [
        "@tandem_highway",
        "@tandem_openmp",
    ],
)

tandem_binary(
    name = "kernels",
    srcs = ["kernels.cc"],
    deps = [
        ":peaks",
        "//:tandem",
        "//tensor",
        "@tandem_benchmark",
    ],
)

tandem_binary(
    name = "files",
    testonly = True,
    srcs = ["files.cc"],
    deps = [
        "//:tandem",
        "//nn/io:example_files",
        "@tandem_abseil",
    ],
)
