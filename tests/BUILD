load("//tools:rules.bzl", "tandem_test")

tandem_test(
    name = "profiler_test",
    deps = [
        "//:tandem",
        "//tensor",
        "@tandem_json",
    ],
)

filegroup(
    name = "shell_checks",
    testonly = True,
    srcs = ["checks.sh"],
    visibility = ["//:__subpackages__"],
)

tandem_test(
    name = "costs_test",
    deps = [
        "//:tandem",
        "//tensor",
    ],
)

tandem_test(
    name = "allocations_test",
    linkopts = ["-Wl,--wrap=_Znwm"],
    deps = ["//:tandem"],
)

tandem_test(
    name = "routines_test",
    tags = ["core"],
    deps = [
        "//:tandem",
        "//autograd",
        "//nn/io:test_files",
        "//tensor",
    ],
)

tandem_test(
    name = "models_test",
    size = "medium",
    srcs = [
        "attention_test.cc",
        "one_pass_test.cc",
        "training_test.cc",
    ],
    deps = [
        "//:tandem",
        "//benchmarks:workloads",
        "//nn/io:test_files",
        "//tensor",
    ],
)
