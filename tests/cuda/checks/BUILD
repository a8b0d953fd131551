load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests/cuda/emulator:environment.bzl", "CUDA_ENVIRONMENT")
load("//tools:rules.bzl", "tandem_binary", "tandem_library", "tandem_test")

package(
    default_testonly = True,
    default_visibility = ["//cuda:__pkg__"],
)

exports_files(
    [
        "bundle.sh",
        "run.sh",
    ],
    visibility = ["//:__subpackages__"],
)

tandem_library(
    name = "op_table",
    srcs = ["op_table.cc"],
    hdrs = ["op_table.h"],
    deps = [
        "//tests/ops:samples",
        "//tests/ops:table",
    ],
)

tandem_library(
    name = "checks",
    srcs = [
        "attention.cc",
        "device.cc",
        "kernels.cc",
        "ops.cc",
        "recovery.cc",
        "replay.cc",
        "shortcuts.cc",
        "small_gan.cc",
        "smoke.cc",
        "training.cc",
    ],
    hdrs = [
        "attention.h",
        "device.h",
        "small_gan.h",
    ],
    optimize = False,
    deps = [
        ":op_table",
        "//:tandem",
        "//cuda",
        "//cuda:gpu",
        "//cuda/api",
        "//nn/io:test_files",
        "//tests/ops:reference",
        "//tests/scenarios",
        "@tandem_googletest//:gtest",
    ],
)

# The checks, on a real GPU.
tandem_binary(
    name = "gpu_check",
    srcs = [
        "attention_large.cc",
        "full_card.cc",
        "large.cc",
        "random_sizes.cc",
    ],
    optimize = False,
    deps = [
        ":checks",
        "//benchmarks:real_size",
        "//demos:nets",
        "@tandem_googletest//:gtest_main",
    ],
)

tandem_test(
    name = "emulated_test",
    size = "large",
    srcs = [
        "emulated.cc",
        "emulated_main.cc",
    ],
    env_inherit = CUDA_ENVIRONMENT,
    deps = [
        ":checks",
        "//benchmarks:gpt",
        "//benchmarks:workloads",
        "//nn/io:test_files",
        "//tests/cuda/emulator",
        "//tests/cuda/emulator:needs_nvrtc",
    ],
)

tandem_test(
    name = "nvidia_test",
    size = "large",
    data = ["h100.json"],
    env_inherit = CUDA_ENVIRONMENT,
    shard_count = 2,  # One for each architecture.
    deps = [
        ":op_table",
        "//benchmarks:real_size",
        "//benchmarks:workloads",
        "//cuda:cudnn_plans",
        "//cuda:gpu",
        "//cuda/api",
        "//cuda/device:sources",
        "//demos:alternating_backward_main",
        "//demos:classifier_main",
        "//demos:dcgan_main",
        "//demos:wgan_gp_main",
        "//nn/io:test_files",
        "//tests/cuda/emulator",
        "@tandem_abseil",
    ],
)

cc_binary(
    name = "libcuda.so.1",
    srcs = ["accepting_driver.cc"],
    linkopts = ["-Wl,-soname,libcuda.so.1"],
    linkshared = True,
)

tandem_test(
    name = "attention_plans_test",
    size = "medium",
    data = [
        "a100.json",
        "h100.json",
        ":libcuda.so.1",
    ],
    env_inherit = CUDA_ENVIRONMENT,
    deps = [
        "//cuda:cudnn_plans",
        "//cuda/api",
        "//nn/io:test_files",
    ],
)

tandem_test(
    name = "real_size_test",
    size = "large",
    env_inherit = CUDA_ENVIRONMENT,
    deps = [
        "//:tandem",
        "//benchmarks:real_size",
        "//cuda:gpu",
        "//cuda/api",
        "//cuda/device:sources",
        "//tests/cuda/emulator",
        "//tests/cuda/emulator:needs_nvrtc",
        "@tandem_abseil",
    ],
)

sh_test(
    name = "bundle_test",
    size = "small",
    srcs = ["bundle_test.sh"],
    args = ["$(location //cuda:gpu_check_bundle)"],
    data = ["//cuda:gpu_check_bundle"],
)

tandem_binary(
    name = "emulated_steps",
    tags = ["manual"],
    deps = [
        "//benchmarks:steps_main",
        "//tests/cuda/emulator",
    ],
)

# It repeats emulated_test, so it runs only when it is named.
sh_test(
    name = "emulated_bundle_test",
    size = "large",
    srcs = ["bundle_test.sh"],
    args = [
        "$(location //cuda:gpu_check_bundle)",
        "$(location :emulated_test)",
        "$(location :emulated_steps)",
    ],
    data = [
        ":emulated_steps",
        ":emulated_test",
        "//cuda:gpu_check_bundle",
    ],
    env_inherit = CUDA_ENVIRONMENT,
    tags = ["manual"],
)
