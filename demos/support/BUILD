load("//tools:rules.bzl", "tandem_library", "tandem_test")

tandem_library(
    name = "cli",
    srcs = ["cli.cc"],
    hdrs = ["cli.h"],
    implementation_deps = ["//tensor:types"],
    visibility = [
        "//benchmarks:__pkg__",
        "//demos:__pkg__",
    ],
    deps = ["@abseil"],
)

tandem_library(
    name = "dataset_cache",
    srcs = [
        "dataset_cache.cc",
        "fetch_dataset.inc",
    ],
    hdrs = ["dataset_cache.h"],
    implementation_deps = [
        "//tensor:cache_folder",
        "//tensor:types",
        "@abseil",
    ],
)

# The script as a C++ string literal.
genrule(
    name = "embed_fetch_dataset",
    srcs = ["fetch_dataset.sh"],
    outs = ["fetch_dataset.inc"],
    cmd = """(printf 'R"script('; cat $<; echo ')script"') >$@""",
)

tandem_library(
    name = "device_flag",
    srcs = ["device_flag.cc"],
    hdrs = ["device_flag.h"],
    visibility = [
        "//benchmarks:__pkg__",
        "//demos:__pkg__",
    ],
    deps = [
        "//:tandem",
        "//tensor:types",
        "@abseil",
    ],
)

tandem_library(
    name = "fashion_mnist",
    srcs = ["fashion_mnist.cc"],
    hdrs = ["fashion_mnist.h"],
    implementation_deps = [
        ":dataset_cache",
        "//tensor:types",
        "@abseil",
    ],
    visibility = ["//demos:__pkg__"],
    deps = ["//:tandem"],
)

tandem_library(
    name = "image_grid",
    srcs = ["image_grid.cc"],
    hdrs = ["image_grid.h"],
    implementation_deps = ["//tensor:types"],
    visibility = ["//demos:__pkg__"],
    deps = ["//:tandem"],
)

tandem_library(
    name = "metrics",
    srcs = ["metrics.cc"],
    hdrs = ["metrics.h"],
    implementation_deps = [
        "//nn/io:atomic_file",
        "//tensor:types",
        "@abseil",
    ],
    visibility = ["//demos:__pkg__"],
)

tandem_library(
    name = "progress",
    srcs = ["progress.cc"],
    hdrs = ["progress.h"],
    implementation_deps = ["@abseil"],
    visibility = ["//demos:__pkg__"],
)

tandem_library(
    name = "training_flags",
    srcs = ["training_flags.cc"],
    hdrs = ["training_flags.h"],
    implementation_deps = [
        ":cli",
        ":device_flag",
        "//:tandem",
        "//nn/io:atomic_file",
    ],
    visibility = ["//demos:__pkg__"],
    deps = [
        "//tensor:types",
        "@abseil",
    ],
)

tandem_test(
    name = "cli_test",
    deps = [
        ":cli",
        ":training_flags",
        "//nn/io:test_files",
        "@abseil",
    ],
)

tandem_test(
    name = "dataset_cache_test",
    deps = [
        ":dataset_cache",
        "//nn/io:test_files",
        "@abseil",
    ],
)

tandem_test(
    name = "fashion_mnist_test",
    deps = [
        ":fashion_mnist",
        "//nn/io:test_files",
    ],
)

tandem_test(
    name = "image_grid_test",
    deps = [
        ":image_grid",
        "//nn/io:test_files",
    ],
)

tandem_test(
    name = "metrics_test",
    deps = [
        ":metrics",
        "//nn/io:test_files",
    ],
)

tandem_test(
    name = "progress_test",
    deps = [
        ":progress",
        "//nn/io:test_files",
    ],
)
