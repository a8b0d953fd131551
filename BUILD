load("//tools:rules.bzl", "tandem_library")
load("//tools/package:relink.bzl", "relinked")

exports_files(
    [
        ".bazelversion",
        ".clang-tidy",
        "LICENSE",
        "README.md",
        "bazelw",
        "pyproject.toml",
    ],
    visibility = ["//:__subpackages__"],
)

_HEADERS = [
    "tandem.h",
    "//autograd:public_headers",
    "//compiler:public_headers",
    "//cuda:public_headers",
    "//nn:public_headers",
    "//nn/data:public_headers",
    "//nn/distributions:public_headers",
    "//nn/export:public_headers",
    "//nn/io:public_headers",
    "//nn/math:public_headers",
    "//nn/optim:public_headers",
    "//nn/progress:public_headers",
    "//tensor:public_headers",
]

# Users see these headers and no others, so neither ours nor those of our
# dependencies can stand in for their own.
tandem_library(
    name = "tandem",
    hdrs = _HEADERS,
    implementation_deps = [
        "//autograd",
        "//compiler",
        "//cuda",
        "//nn",
        "//nn:state_dict",
        "//nn/data",
        "//nn/distributions",
        "//nn/export",
        "//nn/io",
        "//nn/math",
        "//nn/optim",
        "//nn/progress",
        "//tensor",
        "//tensor:types",
    ],
    visibility = ["//visibility:public"],
)

filegroup(
    name = "packaged_headers",
    srcs = _HEADERS + ["//nn/io:dlpack.h"],
    visibility = ["//tools/precompiled:__pkg__"],
)

relinked(
    name = "packaged_demos",
    srcs = [
        "//demos:alternating_backward",
        "//demos:classifier",
        "//demos:dcgan",
        "//demos:dcgan_parallel",
        "//demos:finetune",
        "//demos:gpt",
        "//demos:ppo",
        "//demos:wgan_gp",
    ],
)

genrule(
    name = "package",
    srcs = [
        "LICENSE",
        ":packaged_demos",
        ":packaged_headers",
        "//nn/distributed:public_headers",
        "//tools/package:TandemConfig.cmake",
        "//tools/package:assemble.py",
        "//tools/package:libtandem.so",
        "//tools/package:mpirun.sh",
        "//tools/package:scripts",
        "//tools/package:tandem.pc",
        "@tandem_conda//:bin/python3",
    ],
    outs = ["tandem.tar.gz"],
    cmd = " ".join([
        "$(location @tandem_conda//:bin/python3) -B $(location //tools/package:assemble.py)",
        "--out $@ --compiler $(CC) --license $(location LICENSE)",
        "--library $(location //tools/package:libtandem.so)",
        "--pkg-config $(location //tools/package:tandem.pc)",
        "--cmake-config $(location //tools/package:TandemConfig.cmake)",
        "--mpirun $(location //tools/package:mpirun.sh)",
        "--headers $(locations :packaged_headers) $(locations //nn/distributed:public_headers)",
        "--demos $(locations :packaged_demos)",
    ]),
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
    visibility = ["//visibility:public"],
)
