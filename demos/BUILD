load("//tools:rules.bzl", "tandem_binary", "tandem_library", "tandem_test")

tandem_library(
    name = "nets",
    hdrs = [
        "nets.h",
        "resnet.h",
    ],
    visibility = [
        "//benchmarks:__pkg__",
        "//tests:__subpackages__",
        "//tests/cuda:__subpackages__",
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
        "//demos/support:image_grid",
        "//demos/support:loss_chart",
        "//demos/support:pictures",
        "//demos/support:training_flags",
        "//demos/support:training_loop",
        "//nn/io:atomic_file",
    ],
)

tandem_library(
    name = "classifier_run",
    hdrs = ["classifier_run.h"],
    deps = [
        "//:tandem",
        "//demos/support:class_names",
        "//demos/support:training_loop",
        "@tandem_abseil",
    ],
)

_CLASSIFIER = [
    ":classifier_run",
    ":nets",
    "//demos/support:pictures",
    "//demos/support:training_flags",
]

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
    "classifier": _CLASSIFIER,
    "dcgan_parallel": _GAN + [
        "//demos/support:out_lock",
        "//nn/distributed",
    ],
    "finetune": _CLASSIFIER + [
        "//demos/support:cli",
        "@tandem_abseil",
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
    local_defines = ["main=%s_main" % name],
    optimize = False,
    visibility = ["//tests/cuda/checks:__pkg__"],
    deps = deps + ["//:tandem"],
) for name, deps in _DEMOS.items() if name not in ("dcgan_parallel", "finetune")]

tandem_test(
    name = "gan_run_test",
    deps = [
        ":gan_run",
        ":nets",
        "//nn/io:test_files",
    ],
)

# Makes pictures and weights for the test below.
tandem_binary(
    name = "test_data",
    testonly = True,
    srcs = ["test_data.cc"],
    optimize = False,
    deps = [
        ":nets",
        "//:tandem",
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
        ":finetune",
        ":test_data",
        ":wgan_gp",
        "//tests:shell_checks",
    ] + glob(["testdata/*"]),
)
