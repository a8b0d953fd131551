load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools:rules.bzl", "tandem_library")

_SOURCES = [name[:-2] for name in glob(
    ["*.h"],
    exclude = ["sources.h"],
)]

# Turns a header into a C++ string literal.
_EMBED = """(printf 'R"source('; cat $<; echo ')source"') >$@"""

[genrule(
    name = "embed_" + name,
    srcs = [name + ".h"],
    outs = [name + ".inc"],
    cmd = _EMBED,
) for name in _SOURCES]

genrule(
    name = "embed_pointwise_bodies",
    srcs = ["//tensor:ir/pointwise_bodies.h"],
    outs = ["pointwise_bodies.inc"],
    cmd = _EMBED,
)

tandem_library(
    name = "sources",
    srcs = ["sources.cc"],
    hdrs = ["sources.h"],
    textual_hdrs = [name + ".inc" for name in _SOURCES] + ["pointwise_bodies.inc"],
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
    deps = ["//tensor:ir"],
)
