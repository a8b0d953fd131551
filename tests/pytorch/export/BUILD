load("//tools:rules.bzl", "tandem_binary")

# Tandem's half of check.py.
tandem_binary(
    name = "write",
    testonly = True,
    srcs = [
        "nets.h",
        "write.cc",
    ],
    optimize = False,
    deps = [
        "//:tandem",
        "//demos:gpt_model",
        "//demos:nets",
        "//nn/export",
        "//tests/ops:samples",
        "//tests/ops:table",
    ],
)
