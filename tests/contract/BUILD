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

[
    tandem_test(
        name = name,
        tags = ["core"],
        deps = [":both_modes"],
    )
    for name in [
        "aliasing_test",
        "anomaly_test",
        "backward_test",
        "calls_test",
        "host_interface_test",
        "custom_function_test",
        "errors_test",
        "hooks_test",
        "indexed_writes_test",
        "layout_test",
        "recovery_test",
        "rounding_test",
        "second_derivative_test",
        "splicing_test",
        "state_test",
        "warnings_test",
    ]
]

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
