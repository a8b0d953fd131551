load("//tools:rules.bzl", "tandem_library")

_SOURCES = [
    "indexing",
    "matmul",
    "pool",
    "prelude",
    "put_rows",
]

# Each header as a C++ string literal.
[genrule(
    name = "embed_" + name,
    srcs = [name + ".h"],
    outs = [name + ".inc"],
    cmd = """(printf 'R"source('; cat $<; echo ')source"') >$@""",
) for name in _SOURCES]

tandem_library(
    name = "sources",
    srcs = ["sources.cc"] + [name + ".inc" for name in _SOURCES],
    hdrs = ["sources.h"],
    visibility = [
        "//cuda:__subpackages__",
        "//tests/cuda:__subpackages__",
    ],
    deps = ["//tensor:types"],
)

cc_library(
    name = "headers",
    testonly = True,
    textual_hdrs = [name + ".h" for name in _SOURCES],
    visibility = ["//tests/cuda/emulator:__pkg__"],
)
