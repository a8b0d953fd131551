# It takes OpenMP and OpenBLAS from the process that loads it.
cc_binary(
    name = "batched_gemm.so",
    srcs = ["batched_gemm.cc"],
    copts = [
        "-Wall",
        "-Werror",
        "-Wextra",
        "-fno-exceptions",
        "-fopenmp",
    ],
    linkshared = True,
)

filegroup(
    name = "pytorch_scripts",
    srcs = [
        "compare.py",
        "full_size.py",
        "models.py",
        "processes.py",
        "real_size.py",
        "time_pytorch.py",
        "timing.py",
        "workloads.py",
    ],
    visibility = ["//cuda:__pkg__"],
)

sh_test(
    name = "compare_test",
    size = "small",
    srcs = ["@tandem_conda//:bin/python3"],
    args = ["$(location compare_test.py)"],
    data = [
        "compare_test.py",
        "stand_in.py",
        ":pytorch_scripts",
    ],
)
