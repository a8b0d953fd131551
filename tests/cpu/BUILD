load("//tools:rules.bzl", "HIGHWAY_COPTS", "tandem_library", "tandem_test")

package(default_testonly = True)

tandem_library(
    name = "teams",
    srcs = ["teams.cc"],
    hdrs = ["teams.h"],
    deps = ["@tandem_openmp"],
)

tandem_library(
    name = "sweep",
    srcs = [
        "guarded_memory.cc",
        "products.cc",
    ],
    hdrs = [
        "guarded_memory.h",
        "products.h",
    ],
    deps = [
        "//tensor/cpu:runtime",
        "@tandem_abseil",
    ],
)

tandem_test(
    name = "matmul_sweep_test",
    size = "medium",
    deps = [
        ":sweep",
        ":teams",
        "//tensor/cpu:matmul",
        "@tandem_highway",
    ],
)

tandem_test(
    name = "epilogue_test",
    size = "medium",
    deps = [
        ":sweep",
        ":teams",
        "//:tandem",
        "@tandem_highway",
    ],
)

# oneDNN settles on an instruction set once in a process.
[
    tandem_test(
        name = name,
        size = "medium",
        srcs = ["sweep_test.cc"],
        copts = HIGHWAY_COPTS,
        env = {"ONEDNN_MAX_CPU_ISA": instructions},
        deps = [
            ":sweep",
            ":teams",
            "//tensor",
            "//tensor/cpu",
            "//tensor/cpu:conv",
            "//tensor/cpu:matmul",
            "//tensor/cpu:runtime",
            "@tandem_highway",
        ],
    )
    for name, instructions in [
        ("sweep_test", "ALL"),
        ("sweep_avx2_test", "AVX2"),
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

tandem_test(
    name = "routine_sweep_test",
    size = "medium",
    copts = HIGHWAY_COPTS,
    deps = [
        ":sweep",
        ":teams",
        "//tensor/cpu:routines",
        "@tandem_highway",
    ],
)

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
    copts = HIGHWAY_COPTS,
    deps = [
        ":sweep",
        ":teams",
        "//tensor/cpu:kernels",
        "@tandem_highway",
    ],
)

tandem_test(
    name = "codegen_test",
    copts = HIGHWAY_COPTS,
    deps = [
        ":sweep",
        "//tensor/cpu:block_ops",
        "//tensor/cpu:codegen",
        "@tandem_highway",
    ],
)
