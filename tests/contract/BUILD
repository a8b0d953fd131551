load("//tools:rules.bzl", "tandem_library", "tandem_test")

package(default_testonly = True)

tandem_library(
    name = "both_modes",
    srcs = ["both_modes.cc"],
    hdrs = ["both_modes.h"],
    optimize = False,
    visibility = ["//tests/cpu:__pkg__"],
    deps = [
        "//:tandem",
        "//tests/scenarios:wrapper",
        "@tandem_googletest//:gtest",
    ],
)

tandem_test(
    name = "contract_test",
    srcs = [
        "aliasing_test.cc",
        "anomaly_test.cc",
        "backward_test.cc",
        "calls_test.cc",
        "custom_function_test.cc",
        "errors_test.cc",
        "hooks_test.cc",
        "host_interface_test.cc",
        "indexed_writes_test.cc",
        "layout_test.cc",
        "recovery_test.cc",
        "rounding_test.cc",
        "second_derivative_test.cc",
        "splicing_test.cc",
        "state_test.cc",
    ],
    tags = ["core"],
    deps = [":both_modes"],
)

# A process of its own, since each warning comes once.
tandem_test(
    name = "warnings_test",
    tags = ["core"],
    deps = [":both_modes"],
)

tandem_test(
    name = "options_test",
    tags = ["core"],
    deps = [
        ":both_modes",
        "//tensor",
    ],
)

tandem_test(
    name = "recompute_test",
    tags = ["core"],
    deps = [
        ":both_modes",
        "//benchmarks:gpt",
    ],
)

tandem_test(
    name = "long_tape_test",
    deps = [":both_modes"],
)

# It limits its address space, which AddressSanitizer needs much of.
tandem_test(
    name = "out_of_memory_test",
    deps = [
        ":both_modes",
        "@tandem_openmp",
    ],
)

# A process of its own: heap that other tests had freed would hide a leak.
tandem_test(
    name = "long_training_test",
    deps = [":both_modes"],
)
