load("//tools:rules.bzl", "tandem_library", "tandem_test")

package(default_testonly = True)

tandem_library(
    name = "emulator",
    srcs = [
        "attributes.h",
        "convolution.cc",
        "convolution.h",
        "cublas.cc",
        "cudnn.cc",
        "driver.cc",
        "install.cc",
        "launches.cc",
        "machine.cc",
        "machine.h",
        "modules.cc",
        "modules.h",
        "nvrtc.cc",
        "shim.h",
        "shim.inc",
        "threads.cc",
        "threads.h",
    ],
    hdrs = ["emulator.h"],
    local_defines = ['TANDEM_COMPILER=\\"$(CC)\\"'],
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
    visibility = ["//tests/cuda:__subpackages__"],
    deps = [
        "//cuda/api",
        "//cuda/device:sources",
        "//tensor:ir",
        "//tests/cpu:convolution",
        "@tandem_abseil",
    ],
)

genrule(
    name = "embed_shim",
    srcs = ["shim.h"],
    outs = ["shim.inc"],
    cmd = """(printf 'R"source('; cat $<; echo ')source"') >$@""",
)

tandem_library(
    name = "device_code",
    srcs = [
        "device_code.cc",
        "shim.h",
    ],
    deps = ["//cuda/device:headers"],
)

tandem_test(
    name = "emulator_test",
    deps = [
        ":emulator",
        "//cuda:gpu",
    ],
)
