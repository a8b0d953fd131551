load("//tools:rules.bzl", "tandem_library", "tandem_test")

# What tandem.h includes.
filegroup(
    name = "public_headers",
    srcs = [
        "compile.h",
        "stats.h",
    ],
    visibility = ["//:__pkg__"],
)

# Graphs, and the passes that turn one into a schedule of kernels.
tandem_library(
    name = "passes",
    srcs = [
        "delay_scalar_ops.cc",
        "duplicate_cheap_ops.cc",
        "eliminate_common_subexpressions.cc",
        "eliminate_dead_code.cc",
        "fuse.cc",
        "fusion_groups.cc",
        "fusion_groups.h",
        "graph.cc",
        "plan_memory.cc",
        "reorder_for_memory.cc",
        "settle_before_checks.cc",
    ],
    hdrs = [
        "delay_scalar_ops.h",
        "duplicate_cheap_ops.h",
        "eliminate_common_subexpressions.h",
        "eliminate_dead_code.h",
        "fuse.h",
        "graph.h",
        "plan_memory.h",
        "reorder_for_memory.h",
        "schedule.h",
        "settle_before_checks.h",
    ],
    deps = [
        "//tensor:ir",
        "@tandem_abseil",
    ],
)

# Records primitives, and runs them through cached plans.
tandem_library(
    name = "recording",
    srcs = [
        "input_copies.cc",
        "plan.cc",
        "plan_cache.cc",
        "recording.cc",
        "stats.cc",
        "trace.cc",
    ],
    hdrs = [
        "input_copies.h",
        "plan.h",
        "plan_cache.h",
        "recording.h",
        "stats.h",
        "trace.h",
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
    srcs = ["detach_none_gradients.cc"],
    hdrs = ["detach_none_gradients.h"],
)

# compile(), and what it does to the tape.
tandem_library(
    name = "compiler",
    srcs = [
        "compile.cc",
        "explain.cc",
        "explain.h",
        "fused_node.cc",
        "fused_node.h",
        "region.cc",
        "region.h",
        "tape_log.cc",
        "tape_log.h",
    ],
    hdrs = ["compile.h"],
    visibility = ["//:__pkg__"],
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
    srcs = ["test_graphs.cc"],
    hdrs = ["test_graphs.h"],
    deps = [
        ":passes",
        ":recording",
        "//autograd",
    ],
)

tandem_test(
    name = "compiler_test",
    srcs = [
        "detach_none_gradients_test.cc",
        "fused_node_test.cc",
        "graph_passes_test.cc",
        "schedule_passes_test.cc",
    ],
    tags = ["core"],
    deps = [
        ":compiler",
        ":detach_none_gradients",
        ":passes",
        ":recording",
        ":test_graphs",
        "//autograd",
        "//tensor",
        "//tensor:types",
    ],
)
