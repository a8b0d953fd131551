load("//tools:rules.bzl", "tandem_test")

filegroup(
    name = "pages",
    srcs = ["//:README.md"] + glob(["*.md"]),
)

genrule(
    name = "extract_examples",
    srcs = [
        "extract_examples.py",
        ":pages",
        "@tandem_conda//:bin/python3",
    ],
    outs = ["examples.inc"],
    cmd = "$(location @tandem_conda//:bin/python3) $(location extract_examples.py) $(locations :pages) >$@",
)

tandem_test(
    name = "examples_test",
    srcs = [
        "examples.inc",
        "examples_test.cc",
    ],
    # An example shows a call, and need not use its result.
    copts = ["-Wno-unused"],
    deps = [
        "//:tandem",
        "//nn/distributed",
    ],
)
