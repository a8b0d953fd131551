load("//tools:rules.bzl", "tandem_binary", "tandem_library")

tandem_library(
    name = "bindings",
    srcs = glob(["bindings/*.cc"]),
    hdrs = glob(["bindings/*.h"]),
    # The rows only pass arguments on, and optimising them more doubles the build.
    copts = ["-O1"],
    deps = [
        "//:tandem",
        "//autograd",
        "//nn",
        "//nn/distributions",
        "//nn/io:atomic_file",
        "//nn/io:dlpack",
        "//nn/optim",
        "//tensor",
        "//tensor:types",
        "@tandem_abseil",
        "@tandem_python",
    ],
)

# tandem._C, with the whole library in it.
tandem_binary(
    name = "_C.abi3.so",
    additional_linker_inputs = ["exports.ld"],
    linkopts = ["-Wl,--version-script=$(location exports.ld)"],
    linkshared = True,
    deps = [":bindings"],
)
