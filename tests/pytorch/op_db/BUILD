load("//tools:rules.bzl", "tandem_binary")

# Tandem's half of check.py.
tandem_binary(
    name = "server",
    testonly = True,
    srcs = [
        "arguments.cc",
        "arguments.h",
        "nn_rows.cc",
        "rows.h",
        "server.cc",
        "tensor_rows.cc",
        "wire.cc",
        "wire.h",
    ],
    optimize = False,
    deps = ["//:tandem"],
)
