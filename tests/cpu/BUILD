load("//tools:rules.bzl", "HIGHWAY_COPTS", "tandem_library", "tandem_test")

package(default_testonly = True)

tandem_library(
    name = "teams",
    srcs = ["teams.cc"],
    hdrs = ["teams.h"],
    deps = ["@tandem_openmp"],
)

tandem_library(
    name = "convolution",
    srcs = ["convolution.cc"],
    hdrs = ["convolution.h"],
    visibility = [
        "//tensor/cpu:__pkg__",
        "//tests/cuda/emulator:__pkg__",
    ],
    deps = [
        "//tensor:ir",
        "//tests/ops:reference",
    ],
)

tandem_library(
    name = "products",
    srcs = ["products.cc"],
    hdrs = ["products.h"],
    deps = [":convolution"],
)

tandem_library(
    name = "guarded_memory",
    srcs = ["guarded_memory.cc"],
    hdrs = ["guarded_memory.h"],
    deps = [
        "//tensor/cpu:runtime",
        "@tandem_abseil",
    ],
)

tandem_test(
    name = "epilogue_test",
    size = "medium",
    deps = [
        ":guarded_memory",
        ":teams",
        "//:tandem",
        "//tensor/cpu:onednn",
        "@tandem_highway",
    ],
)

tandem_library(
    name = "sweep",
    srcs = ["sweep_test.cc"],
    copts = HIGHWAY_COPTS,
    optimize = False,
    deps = [
        ":guarded_memory",
        ":products",
        ":teams",
        "//tensor",
        "//tensor/cpu",
        "//tensor/cpu:conv",
        "//tensor/cpu:matmul",
        "//tensor/cpu:onednn",
        "//tensor/cpu:runtime",
        "@tandem_googletest//:gtest",
        "@tandem_highway",
    ],
)

# oneDNN settles on an instruction set once in a process. The small layers are
# quick enough for the sanitizers.
[
    tandem_test(
        name = name,
        size = "medium",
        srcs = [],
        args = ["--gtest_filter=%s*SmallLayers" % ("" if is_small else "-")],
        env = {"ONEDNN_MAX_CPU_ISA": instructions},
        tags = ["core"] if is_small else [],
        deps = [":sweep"],
    )
    for name, instructions, is_small in [
        ("sweep_test", "ALL", False),
        ("sweep_avx2_test", "AVX2", False),
        ("sweep_small_test", "ALL", True),
    ]
]

[
    tandem_test(
        name = name,
        size = "medium",
        tags = ["core"],
        deps = [
            ":teams",
            "//tests/contract:both_modes",
            "@tandem_openmp",
        ],
    )
    for name in [
        "process_test",
        "workspace_test",
    ]
]

# Not under AddressSanitizer, whose own locks do not survive such a fork.
tandem_test(
    name = "fork_test",
    size = "medium",
    deps = [
        ":teams",
        "//:tandem",
    ],
)

# It limits its address space, which AddressSanitizer needs much of.
tandem_test(
    name = "code_memory_test",
    size = "medium",
    deps = [
        ":teams",
        "//:tandem",
    ],
)

tandem_test(
    name = "kernels_test",
    size = "medium",
    srcs = [
        "codegen_test.cc",
        "kernels_test.cc",
    ],
    copts = HIGHWAY_COPTS,
    deps = [
        ":guarded_memory",
        ":teams",
        "//tensor/cpu:block_ops",
        "//tensor/cpu:codegen",
        "//tensor/cpu:kernels",
        "@tandem_highway",
    ],
)

tandem_test(
    name = "routines_test",
    size = "medium",
    srcs = [
        "division_test.cc",
        "matmul_sweep_test.cc",
        "routine_sweep_test.cc",
    ],
    copts = HIGHWAY_COPTS,
    deps = [
        ":convolution",
        ":guarded_memory",
        ":teams",
        "//tensor/cpu:conv",
        "//tensor/cpu:matmul",
        "//tensor/cpu:routines",
        "@tandem_highway",
    ],
)
