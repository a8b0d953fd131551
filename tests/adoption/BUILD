load("//tools:rules.bzl", "tandem_binary")

# For the linters. The tests build it as users would.
tandem_binary(
    name = "train",
    testonly = True,
    srcs = ["train.cc"],
    optimize = False,
    deps = ["//:tandem"],
)

tandem_binary(
    name = "two_ranks",
    testonly = True,
    srcs = ["two_ranks.cc"],
    optimize = False,
    deps = ["//nn/distributed"],
)

sh_test(
    name = "package_test",
    size = "medium",
    srcs = ["package_test.sh"],
    args = [
        "$(rootpath @tandem_conda//:bin/cmake)",
        "$(rootpath @tandem_conda//:bin/pkg-config)",
    ],
    data = [
        "CMakeLists.txt",
        "train.cc",
        "two_ranks.cc",
        "//:package",
        "//tests:shell_checks",
        "@tandem_conda//:bin/cmake",
        "@tandem_conda//:bin/pkg-config",
    ],
    # It needs the system's g++ and make, which the other tests do not.
    tags = ["manual"],
)
