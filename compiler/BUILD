load("//tools:rules.bzl", "tandem_library", "tandem_test")

# What tandem.h includes.
filegroup(
    name = "public_headers",
    srcs = [
        "compile.h",
        "fusion.h",
        "options.h",
        "stats.h",
    ],
    visibility = [
        "//:__pkg__",
        "//nn:__pkg__",
    ],
)

# Graphs, and the passes that turn one into a schedule of kernels.
tandem_library(
    name = "passes",
    srcs = [
        "graph.cc",
        "optimize.cc",
    ] + glob(
        ["passes/**/*.cc"],
        exclude = ["passes/**/*test*"],
    ),
    hdrs = [
        "graph.h",
        "schedule.h",
    ] + glob(
        ["passes/**/*.h"],
        exclude = ["passes/**/*test*"],
    ),
    visibility = [
        "//docs:__pkg__",
        "//nn/export:__pkg__",
    ],
    deps = [
        "//tensor",
        "//tensor:ir",
        "@tandem_abseil",
    ],
)

# Records primitives, and runs them through cached plans.
tandem_library(
    name = "recording",
    srcs = [
        "record/arguments.cc",
        "record/capture.cc",
        "record/excerpt_cutter.cc",
        "record/pending_trace.cc",
        "record/recompile_limiter.cc",
        "record/recording.cc",
        "record/splice.cc",
        "run/executable_cache.cc",
        "run/open_checks.cc",
        "run/plan.cc",
        "run/plan_cache.cc",
    ],
    hdrs = [
        "options.h",
        "record/arguments.h",
        "record/capture.h",
        "record/excerpt.h",
        "record/excerpt_cutter.h",
        "record/pending_trace.h",
        "record/recompile_limiter.h",
        "record/recording.h",
        "run/executable_cache.h",
        "run/open_checks.h",
        "run/plan.h",
        "run/plan_cache.h",
        "stats.h",
    ],
    visibility = [
        "//docs:__pkg__",
        "//nn/export:__pkg__",
    ],
    deps = [
        ":passes",
        "//tensor",
        "//tensor:ir",
        "//tensor:types",
        "@tandem_abseil",
    ],
)

tandem_library(
    name = "detach_none_gradients",
    srcs = ["backward/detach_none_gradients.cc"],
    hdrs = ["backward/detach_none_gradients.h"],
    deps = ["//tensor:ir"],
)

# compile(), and what it does to the tape.
tandem_library(
    name = "compiler",
    srcs = [
        "backward/fused_node.cc",
        "backward/fused_node.h",
        "backward/recomputations.cc",
        "backward/recomputations.h",
        "backward/tape_form.cc",
        "backward/tape_form.h",
        "backward/tape_log.cc",
        "backward/tape_log.h",
        "compile.cc",
        "explain.cc",
        "record/compiled_function.cc",
        "record/compiled_function.h",
        "run/fusion.cc",
        "run/run_pure.cc",
    ],
    hdrs = [
        "compile.h",
        "fusion.h",
        "run/run_pure.h",
    ],
    visibility = [
        "//:__pkg__",
        "//nn:__pkg__",
        "//nn/math:__pkg__",
        "//nn/optim:__pkg__",
    ],
    deps = [
        ":detach_none_gradients",
        ":recording",
        "//autograd",
        "//tensor:types",
        "@tandem_abseil",
    ],
)

tandem_library(
    name = "test_graphs",
    testonly = True,
    srcs = ["passes/test_graphs.cc"],
    hdrs = ["passes/test_graphs.h"],
    visibility = ["//docs:__pkg__"],
    deps = [
        ":passes",
        ":recording",
        "//autograd",
    ],
)

tandem_test(
    name = "compiler_test",
    srcs = [
        "backward/detach_none_gradients_test.cc",
        "backward/fused_node_test.cc",
        "run/executable_cache_test.cc",
    ] + glob(["passes/**/*_test.cc"]),
    tags = ["core"],
    deps = [
        ":compiler",
        ":detach_none_gradients",
        ":passes",
        ":recording",
        ":test_graphs",
        "//autograd",
        "//tensor",
        "//tensor:ir",
        "//tensor:types",
    ],
)

sh_test(
    name = "device_names_test",
    size = "small",
    srcs = ["device_names_test.sh"],
    data = glob(
        [
            "**/*.cc",
            "**/*.h",
        ],
        exclude = ["**/*_test.cc"],
    ),
)

# A process of its own, since all fused work shares its plans and its credit.
tandem_test(
    name = "fusion_test",
    srcs = ["run/fusion_test.cc"],
    deps = [
        ":compiler",
        "//:tandem",
        "@tandem_abseil",
    ],
)
