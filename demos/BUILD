load("//tools:rules.bzl", "tandem_binary", "tandem_library")

tandem_library(
    name = "nets",
    hdrs = ["nets.h"],
    visibility = [
        "//benchmarks:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//:tandem"],
)

tandem_library(
    name = "gan_run",
    srcs = ["gan_run.cc"],
    hdrs = ["gan_run.h"],
    deps = [
        ":nets",
        "//:tandem",
        "//demos/support:fashion_mnist",
        "//demos/support:image_grid",
        "//demos/support:metrics",
        "//demos/support:progress",
        "//demos/support:training_flags",
        "@abseil",
    ],
)

[tandem_binary(
    name = name,
    srcs = [name + ".cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":gan_run",
        ":nets",
        "//:tandem",
        "//demos/support:training_flags",
    ],
) for name in [
    "dcgan",
    "wgan_gp",
]]

tandem_binary(
    name = "classifier",
    srcs = ["classifier.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":nets",
        "//:tandem",
        "//demos/support:fashion_mnist",
        "//demos/support:metrics",
        "//demos/support:progress",
        "//demos/support:training_flags",
        "@abseil",
    ],
)

tandem_binary(
    name = "alternating_backward",
    srcs = ["alternating_backward.cc"],
    visibility = ["//visibility:public"],
    deps = [
        "//:tandem",
        "//demos/support:cli",
    ],
)

sh_test(
    name = "demos_test",
    size = "medium",
    srcs = ["demos_test.sh"],
    data = [
        ":alternating_backward",
        ":classifier",
        ":dcgan",
        ":wgan_gp",
    ],
)
