load("//tools:rules.bzl", "tandem_test")

tandem_test(
    name = "random_programs_test",
    size = "large",
    srcs = [
        "failures_test.cc",
        "machine.cc",
        "machine.h",
        "program.cc",
        "program.h",
        "random_programs_test.cc",
    ],
    # So that an allocation can be made to fail.
    linkopts = ["-Wl,--wrap=aligned_alloc,--wrap=_Znwm"],
    shard_count = 2,
    tags = ["core"],
    deps = [
        "//:tandem",
        "//tensor",
        "//tests/scenarios:wrapper",
        "@tandem_abseil",
    ],
)

tandem_test(
    name = "networks_test",
    size = "large",
    srcs = [
        "networks_test.cc",
        "program.cc",
        "program.h",
    ],
    tags = ["core"],
    deps = ["//:tandem"],
)
