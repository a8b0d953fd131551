load("//tools:rules.bzl", "tandem_binary")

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
    name = "wheel_scripts",
    srcs = glob(["*.py"]),
    visibility = ["//python:__pkg__"],
)

tandem_binary(
    name = "libtandem.so",
    additional_linker_inputs = ["exports.ld"],
    linkopts = [
        "-Wl,--version-script=$(location exports.ld)",
        "-Wl,--no-undefined",
    ],
    linkshared = True,
    deps = [
        "//:tandem",
        "//nn/io:dlpack",
    ],
)
