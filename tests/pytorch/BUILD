load("//tools:rules.bzl", "tandem_binary")

# The half of check.py that needs no PyTorch.
tandem_binary(
    name = "dump",
    testonly = True,
    srcs = ["dump.cc"],
    copts = ["-O0"],
    deps = [
        "//:tandem",
        "//tests/ops:reference",
        "//tests/ops:samples",
        "//tests/ops:table",
    ],
)
