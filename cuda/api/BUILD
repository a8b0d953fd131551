load("//tools:rules.bzl", "tandem_library", "tandem_test")

# NVIDIA's libraries, as tables of functions that are filled at run time.
tandem_library(
    name = "api",
    srcs = [
        "libraries.cc",
        "search_path.cc",
    ],
    hdrs = [
        "cublas.h",
        "cudnn.h",
        "driver.h",
        "libraries.h",
        "nccl.h",
        "nvrtc.h",
        "table.h",
    ],
    visibility = [
        "//cuda:__subpackages__",
        "//tests/cuda:__subpackages__",
    ],
    deps = [
        "//tensor:cache_folder",
        "//tensor:types",
        "@tandem_abseil",
        "@tandem_nvidia",
    ],
)

tandem_test(
    name = "libraries_test",
    deps = [
        ":api",
        "//nn/io:test_files",
    ],
)
