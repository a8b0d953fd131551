load("//tools:rules.bzl", "tandem_library", "tandem_test")
load(":sources.bzl", "source_text")

tandem_library(
    name = "cli",
    srcs = ["cli.cc"],
    hdrs = ["cli.h"],
    implementation_deps = ["//tensor:types"],
    visibility = [
        "//benchmarks:__pkg__",
        "//demos:__pkg__",
    ],
    deps = ["@tandem_abseil"],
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
        "@tandem_abseil",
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
    name = "precision_flag",
    srcs = ["precision_flag.cc"],
    hdrs = ["precision_flag.h"],
    visibility = ["//benchmarks:__pkg__"],
    deps = [
        "//tensor:types",
        "@tandem_abseil",
    ],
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
        "@tandem_abseil",
    ],
)

tandem_library(
    name = "fashion_mnist",
    srcs = ["fashion_mnist.cc"],
    hdrs = ["fashion_mnist.h"],
    implementation_deps = [
        ":dataset_cache",
        "//tensor:types",
        "@tandem_abseil",
    ],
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
        "@tandem_abseil",
    ],
    visibility = ["//demos:__pkg__"],
    deps = ["//:tandem"],
)

tandem_library(
    name = "training_flags",
    srcs = ["training_flags.cc"],
    hdrs = ["training_flags.h"],
    implementation_deps = [
        ":cli",
        ":device_flag",
        ":out_lock",
        ":precision_flag",
        "//:tandem",
        "//nn/io:atomic_file",
    ],
    visibility = ["//demos:__pkg__"],
    deps = [
        "//tensor:types",
        "@tandem_abseil",
    ],
)

tandem_library(
    name = "loss_chart",
    srcs = ["loss_chart.cc"],
    hdrs = ["loss_chart.h"],
    implementation_deps = [
        "//nn/io:atomic_file",
        "@tandem_abseil",
    ],
    visibility = ["//demos:__pkg__"],
)

tandem_library(
    name = "pictures",
    srcs = [
        "picture_folders.cc",
        "picture_folders.h",
        "pictures.cc",
    ],
    hdrs = ["pictures.h"],
    implementation_deps = [
        ":class_names",
        "//nn/data:picture_files",
        "//tensor:types",
        "@tandem_abseil",
    ],
    visibility = ["//demos:__pkg__"],
    deps = [
        ":fashion_mnist",
        ":training_flags",
        "//:tandem",
    ],
)

tandem_library(
    name = "class_names",
    srcs = ["class_names.cc"],
    hdrs = ["class_names.h"],
    implementation_deps = [
        "//nn/io:atomic_file",
        "//tensor:types",
        "@tandem_abseil",
    ],
    visibility = ["//demos:__pkg__"],
    deps = ["//:tandem"],
)

tandem_library(
    name = "out_lock",
    srcs = ["out_lock.cc"],
    hdrs = ["out_lock.h"],
    implementation_deps = ["//tensor:types"],
    visibility = ["//demos:__pkg__"],
)

tandem_library(
    name = "training_loop",
    srcs = [
        "checkpoint_file.cc",
        "checkpoint_file.h",
        "training_loop.cc",
    ],
    hdrs = ["training_loop.h"],
    implementation_deps = [
        ":cli",
        ":device_flag",
        ":pictures",
        "//tensor:types",
        "@tandem_abseil",
    ],
    visibility = ["//demos:__pkg__"],
    deps = [
        ":metrics",
        ":training_flags",
        "//:tandem",
    ],
)

source_text(
    name = "embed_sources",
    out = "sources.inc",
    library = "//:tandem",
)

tandem_library(
    name = "text",
    srcs = [
        "sources.inc",
        "text.cc",
    ],
    hdrs = ["text.h"],
    implementation_deps = [
        "//nn/io:atomic_file",
        "//tensor:types",
        "@tandem_abseil",
    ],
    visibility = ["//demos:__pkg__"],
    deps = ["//:tandem"],
)

tandem_test(
    name = "cli_test",
    deps = [
        ":cli",
        ":training_flags",
        "//nn/io:test_files",
        "@tandem_abseil",
    ],
)

tandem_test(
    name = "dataset_cache_test",
    deps = [
        ":dataset_cache",
        "//nn/io:test_files",
        "@tandem_abseil",
    ],
)

tandem_test(
    name = "support_test",
    srcs = [
        "fashion_mnist_test.cc",
        "loss_chart_test.cc",
        "metrics_test.cc",
        "pictures_test.cc",
        "text_test.cc",
        "training_loop_test.cc",
    ],
    deps = [
        ":class_names",
        ":fashion_mnist",
        ":loss_chart",
        ":metrics",
        ":pictures",
        ":text",
        ":training_loop",
        "//nn/io:test_files",
    ],
)
