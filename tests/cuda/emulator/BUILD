load("//tools:rules.bzl", "tandem_library", "tandem_test")
load(":environment.bzl", "CUDA_ENVIRONMENT")

package(default_testonly = True)

tandem_library(
    name = "emulator",
    srcs = [
        "attributes.h",
        "convolution.cc",
        "convolution.h",
        "counting.cc",
        "cublas.cc",
        "cudnn.cc",
        "driver.cc",
        "install.cc",
        "launches.cc",
        "machine.cc",
        "machine.h",
        "modules.cc",
        "modules.h",
        "nccl.cc",
        "nvrtc.cc",
        "operation_graph.cc",
        "operation_graph.h",
        "traffic.cc",
        "traffic.h",
    ],
    hdrs = ["emulator.h"],
    visibility = [
        "//nn/distributed/tests:__pkg__",
        "//python:__pkg__",
        "//tests/cuda:__subpackages__",
    ],
    deps = [
        "//cuda:gpu",
        "//cuda/api",
        "//cuda/device:sources",
        "//tensor:cache_folder",
        "//tensor:ir",
        "//tests/cpu:convolution",
        "//tests/cuda/ptx",
        "@tandem_abseil",
    ],
)

tandem_library(
    name = "needs_nvrtc",
    srcs = ["needs_nvrtc.cc"],
    optimize = False,
    visibility = [
        "//nn/distributed/tests:__pkg__",
        "//tests/cuda:__subpackages__",
    ],
    deps = [
        "//cuda/api",
        "@tandem_googletest//:gtest",
    ],
)

tandem_library(
    name = "device_code",
    srcs = [
        "cuda_builtins.h",
        "device_code.cc",
    ],
    copts = ["-Wno-unknown-pragmas"],
    deps = ["//cuda/device:headers"],
)

tandem_test(
    name = "emulator_test",
    env_inherit = CUDA_ENVIRONMENT,
    deps = [
        ":emulator",
        ":needs_nvrtc",
        "//:tandem",
        "//cuda:gpu",
        "//cuda/device:sources",
    ],
)

tandem_test(
    name = "counting_test",
    env_inherit = CUDA_ENVIRONMENT,
    deps = [
        ":emulator",
        ":needs_nvrtc",
        "//:tandem",
        "//cuda",
        "//cuda:gpu",
    ],
)
