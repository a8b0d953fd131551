load("//tools:rules.bzl", "tandem_binary")

# Tandem's half of check.py.
tandem_binary(
    name = "convert",
    testonly = True,
    srcs = ["convert.cc"],
    optimize = False,
    deps = ["//:tandem"],
)
