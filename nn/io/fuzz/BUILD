load("//tools:rules.bzl", "tandem_binary", "tandem_library", "tandem_test")

package(default_testonly = True)

tandem_library(
    name = "targets",
    srcs = ["targets.cc"],
    hdrs = ["targets.h"],
    data = ["//nn/io:pictures"],
    optimize = False,
    deps = [
        "//:tandem",
        "//nn/io:example_files",
    ],
)

tandem_binary(
    name = "fuzz",
    srcs = ["main.cc"],
    deps = [":targets"],
)

tandem_test(
    name = "targets_test",
    tags = ["core"],
    deps = [":targets"],
)
