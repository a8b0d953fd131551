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
        "//demos/support:loss_chart",
        "//demos/support:pictures",
        "//demos/support:training_flags",
        "//demos/support:training_loop",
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

tandem_library(
    name = "cart_pole",
    hdrs = ["cart_pole.h"],
    deps = ["//:tandem"],
)

tandem_library(
    name = "gpt_model",
    hdrs = ["gpt_model.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//:tandem"],
)

_OWN_LOOP = [
    "//demos/support:loss_chart",
    "//demos/support:training_flags",
    "//demos/support:training_loop",
]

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
    "gpt": _OWN_LOOP + [
        ":gpt_model",
        "//demos/support:text",
    ],
    "ppo": _OWN_LOOP + [":cart_pole"],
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
) for name, deps in _DEMOS.items() if name not in ("dcgan_parallel", "finetune", "gpt", "ppo")]

tandem_test(
    name = "parts_test",
    srcs = [
        "gan_run_test.cc",
        "models_test.cc",
    ],
    deps = [
        ":cart_pole",
        ":gan_run",
        ":gpt_model",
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
        ":gpt",
        ":ppo",
        ":test_data",
        ":wgan_gp",
        "//tests:shell_checks",
    ] + glob(["testdata/*"]),
)
