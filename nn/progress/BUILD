load("//tools:rules.bzl", "tandem_library", "tandem_test")

# What tandem.h includes.
filegroup(
    name = "public_headers",
    srcs = ["progress_bar.h"],
    visibility = ["//:__pkg__"],
)

tandem_library(
    name = "progress",
    srcs = ["progress_bar.cc"],
    hdrs = ["progress_bar.h"],
    implementation_deps = [
        "//tensor:types",
        "@tandem_abseil",
    ],
    visibility = ["//:__pkg__"],
)

tandem_test(
    name = "progress_bar_test",
    deps = [
        ":progress",
        "//nn/io:test_files",
    ],
)
