load("//tools:rules.bzl", "tandem_library", "tandem_test")

tandem_library(
    name = "nn",
    srcs = [
        "activations.cc",
        "batch_norm.cc",
        "conv.cc",
        "default_init.h",
        "linear.cc",
        "losses.cc",
        "module.cc",
        "sequential.cc",
    ],
    hdrs = [
        "activations.h",
        "batch_norm.h",
        "conv.h",
        "linear.h",
        "losses.h",
        "module.h",
        "sequential.h",
    ],
    visibility = [
        "//:__pkg__",
        "//nn:__subpackages__",
    ],
    deps = [
        "//autograd",
        "//tensor",
        "//tensor:types",
        "@abseil",
    ],
)

tandem_test(
    name = "layers_test",
    tags = ["core"],
    deps = [
        ":nn",
        "//tests/ops:expect",
    ],
)

tandem_test(
    name = "module_test",
    tags = ["core"],
    deps = [
        ":nn",
        "//tests/ops:expect",
    ],
)
