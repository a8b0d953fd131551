load("//tools:rules.bzl", "tandem_binary")

# Tandem's half of check.py.
tandem_binary(
    name = "dump",
    testonly = True,
    srcs = ["dump.cc"],
    optimize = False,
    deps = ["//:tandem"],
)
