load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools:rules.bzl", "tandem_binary", "tandem_library")

tandem_library(
    name = "distributed",
    srcs = [
        "communicator.cc",
        "communicator.h",
        "gradients.cc",
        "world.cc",
    ],
    hdrs = ["distributed.h"],
    implementation_deps = [
        "//autograd",
        "//cuda:collective",
        "//tensor",
        "//tensor:types",
        "@tandem_mpi",
    ],
    visibility = ["//visibility:public"],
    deps = ["//:tandem"],
)

tandem_binary(
    name = "ranks",
    testonly = True,
    srcs = ["ranks_test.cc"],
    optimize = False,
    deps = [
        ":distributed",
        "//tests/ops:expect",
        "//tests/scenarios:wrapper",
    ],
)

sh_test(
    name = "mpirun_test",
    size = "medium",
    srcs = ["mpirun_test.sh"],
    args = ["$(rootpath @tandem_conda//:bin/mpirun)"],
    data = [
        ":ranks",
        "//demos:dcgan_parallel",
        "//tests:shell_checks",
        "@tandem_conda//:bin/mpirun",
    ],
    tags = [
        "block-network",  # mpirun then listens on loopback alone.
        "cpu:2",  # The ranks spin while they wait for each other.
    ],
)
