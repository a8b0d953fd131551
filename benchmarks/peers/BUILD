filegroup(
    name = "pytorch_scripts",
    srcs = [
        "compare.py",
        "models.py",
        "time_pytorch.py",
        "timing.py",
        "workloads.py",
    ],
    visibility = ["//cuda:__pkg__"],
)
