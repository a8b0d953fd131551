load("//tools:rules.bzl", "tandem_test")

tandem_test(
    name = "training_test",
    size = "medium",
    deps = [
        "//:tandem",
        "//benchmarks:workloads",
    ],
)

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
    name = "attention_test",
    deps = [
        "//:tandem",
        "//nn/io:test_files",
    ],
)
