load("//tools:rules.bzl", "tandem_binary", "tandem_library")

tandem_library(
    name = "nets",
    hdrs = ["nets.h"],
    visibility = [
        "//benchmarks:__pkg__",
        "//cuda:__subpackages__",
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

_GAN = [
    ":gan_run",
    ":nets",
    "//demos/support:training_flags",
]

_DEMOS = {
    "alternating_backward": [
        "//demos/support:cli",
        "//demos/support:device_flag",
    ],
    "classifier": [
        ":nets",
        "//demos/support:fashion_mnist",
        "//demos/support:metrics",
        "//demos/support:progress",
        "//demos/support:training_flags",
        "@abseil",
    ],
    "dcgan": _GAN,
    "wgan_gp": _GAN,
}

[tandem_binary(
    name = name,
    srcs = [name + ".cc"],
    visibility = ["//visibility:public"],
    deps = deps + ["//:tandem"],
) for name, deps in _DEMOS.items()]

# Each as a function, for the test that collects their GPU kernels.
[tandem_library(
    name = name + "_main",
    testonly = True,
    srcs = [name + ".cc"],
    copts = ["-O0"],
    local_defines = ["main=%s_main" % name],
    visibility = ["//cuda/checks:__pkg__"],
    deps = deps + ["//:tandem"],
) for name, deps in _DEMOS.items()]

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
