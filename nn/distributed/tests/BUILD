load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tests/cuda/emulator:environment.bzl", "CUDA_ENVIRONMENT")
load("//tools:rules.bzl", "tandem_binary", "tandem_library")

package(default_testonly = True)

tandem_library(
    name = "ranks_main",
    srcs = ["ranks_main.cc"],
    hdrs = ["ranks.h"],
    optimize = False,
    deps = [
        "//nn/distributed",
        "//tests/ops:expect",
    ],
)

tandem_binary(
    name = "ranks",
    srcs = [
        "collectives_test.cc",
        "gradients_test.cc",
        "state_test.cc",
        "sync_batch_norm_test.cc",
    ],
    optimize = False,
    deps = [
        ":ranks_main",
        "//nn/distributed:implementation",
        "//tests/scenarios:wrapper",
    ],
)

tandem_binary(
    name = "gpu_ranks",
    srcs = ["nccl_test.cc"],
    optimize = False,
    deps = [
        ":ranks_main",
        "//tests/cuda/emulator",
        "//tests/cuda/emulator:needs_nvrtc",
    ],
)

[sh_test(
    name = name,
    size = "medium",
    srcs = [name + ".sh"],
    args = ["$(rootpath @tandem_conda//:bin/mpirun)"],
    data = programs + [
        "launching.sh",
        "//tests:shell_checks",
        "//tools/package:mpirun.sh",
        "@tandem_conda//:bin/mpirun",
    ],
    env_inherit = CUDA_ENVIRONMENT,
    tags = tags,
) for name, programs, tags in [
    (
        "mpirun_test",
        [
            ":ranks",
            "//demos:dcgan_parallel",
        ],
        ["block-network"],  # mpirun then listens on loopback alone.
    ),
    (
        "nccl_test",
        [":gpu_ranks"],
        ["block-network"],
    ),
    (
        "hosts_test",
        ["//:package"],
        # It needs iproute2, and root or the right to make user namespaces.
        [
            "manual",
            "no-sandbox",
        ],
    ),
]]
