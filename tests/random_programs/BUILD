load("//tools:rules.bzl", "tandem_test")

tandem_test(
    name = "random_programs_test",
    size = "medium",
    srcs = [
        "machine.cc",
        "machine.h",
        "program.cc",
        "program.h",
        "random_programs_test.cc",
    ],
    tags = ["core"],
    deps = ["//:tandem"],
)
