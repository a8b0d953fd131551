load("//tools:rules.bzl", "tandem_library", "tandem_test")

_HEADERS = [
    "adagrad.h",
    "adam.h",
    "adam_variants.h",
    "clipping.h",
    "grad_scaler.h",
    "lbfgs.h",
    "moving_average.h",
    "optimizer.h",
    "param_groups.h",
    "plateau.h",
    "rmsprop.h",
    "schedules.h",
    "sgd.h",
]

# What tandem.h includes.
filegroup(
    name = "public_headers",
    srcs = _HEADERS,
    visibility = ["//:__pkg__"],
)

tandem_library(
    name = "optim",
    srcs = [
        "adagrad.cc",
        "adam.cc",
        "adam_variants.cc",
        "by_name.cc",
        "clipping.cc",
        "grad_scaler.cc",
        "lbfgs.cc",
        "moving_average.cc",
        "optimizer.cc",
        "optimizer_state.cc",
        "param_groups.cc",
        "plateau.cc",
        "rmsprop.cc",
        "schedule_shapes.cc",
        "schedules.cc",
        "sgd.cc",
        "stored_numbers.cc",
        "stored_numbers.h",
        "update_each.cc",
        "update_each.h",
    ],
    hdrs = _HEADERS + [
        "by_name.h",
        "partition.h",
    ],
    visibility = [
        "//:__pkg__",
        "//nn/distributed:__pkg__",
        "//python:__pkg__",
    ],
    deps = [
        "//autograd",
        "//compiler",
        "//nn",
        "//nn:state_dict",
        "//tensor",
        "//tensor:types",
        "@tandem_abseil",
    ],
)

tandem_test(
    name = "optimizer_test",
    srcs = [
        "mixed_precision_test.cc",
        "optimizer_test.cc",
        "resuming_test.cc",
        "schedules_test.cc",
    ],
    tags = ["core"],
    deps = [
        ":optim",
        "//nn/io:test_files",
        "//tests/ops:expect",
    ],
)
