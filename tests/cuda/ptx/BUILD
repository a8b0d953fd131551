load("//tools:rules.bzl", "tandem_library", "tandem_test")

package(default_testonly = True)

tandem_library(
    name = "ptx",
    srcs = [
        "address_spaces.cc",
        "address_spaces.h",
        "conversions.cc",
        "decoder.cc",
        "floats.cc",
        "integers.cc",
        "interpreter.cc",
        "lanewise.h",
        "memory_access.cc",
        "parser.cc",
        "races.cc",
        "races.h",
        "scheduler.cc",
        "scheduler.h",
        "semantics.h",
        "shuffles.cc",
        "warp.h",
    ],
    hdrs = [
        "decoder.h",
        "interpreter.h",
        "parser.h",
        "program.h",
    ],
    visibility = ["//tests/cuda/emulator:__pkg__"],
    deps = [
        "//tensor:types",
        "@tandem_abseil",
    ],
)

tandem_test(
    name = "ptx_test",
    srcs = [
        "races_test.cc",
        "scheduler_test.cc",
        "semantics_test.cc",
        "test_kernel.h",
    ],
    deps = [
        ":ptx",
        "//nn/io:test_files",
    ],
)
