load("//tools:rules.bzl", "tandem_binary")

# Tandem's halves of check.py and models.py.
tandem_binary(
    name = "dump",
    testonly = True,
    srcs = ["dump.cc"],
    optimize = False,
    deps = [
        "//:tandem",
        "//tests/ops:reference",
        "//tests/ops:samples",
        "//tests/ops:table",
    ],
)

tandem_binary(
    name = "models",
    testonly = True,
    srcs = ["models.cc"],
    optimize = False,
    deps = [
        "//:tandem",
        "//demos:gpt_model",
        "//demos:nets",
        "//tests/pytorch/programs:runner",
    ],
)
