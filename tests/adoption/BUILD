load("//tools:rules.bzl", "tandem_binary")

# For the linters. The tests build it as users would.
tandem_binary(
    name = "train",
    testonly = True,
    srcs = ["train.cc"],
    optimize = False,
    deps = ["//:tandem"],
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
        "//:package",
        "//tests:shell_checks",
        "@tandem_conda//:bin/cmake",
        "@tandem_conda//:bin/pkg-config",
    ],
    # It needs the system's g++ and make, which the other tests do not.
    tags = ["manual"],
)
