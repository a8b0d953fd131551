load("//tools:rules.bzl", "tandem_binary", "tandem_library")

package(default_visibility = ["//:__pkg__"])

exports_files(
    [
        "TandemConfig.cmake",
        "assemble.py",
        "tandem.pc",
    ],
    visibility = ["//:__pkg__"],
)

exports_files(
    ["mpirun.sh"],
    visibility = ["//:__subpackages__"],
)

filegroup(
    name = "scripts",
    srcs = glob(["*.py"]),
    visibility = [
        "//:__pkg__",
        "//python:__pkg__",
    ],
)

tandem_binary(
    name = "libtandem.so",
    additional_linker_inputs = ["exports.ld"],
    linkopts = [
        "-Wl,--version-script=$(location exports.ld)",
        "-Wl,--no-undefined",
    ],
    linkshared = True,
    deps = [":contents"],
)

tandem_library(
    name = "contents",
    deps = [
        "//:tandem",
        "//nn/distributed",
        "//nn/io:dlpack",
    ],
)
