load("@rules_shell//shell:sh_binary.bzl", "sh_binary")
load("@rules_shell//shell:sh_test.bzl", "sh_test")

exports_files(["clang_tidy.sh"])

sh_test(
    name = "bazelw_test",
    size = "small",
    srcs = ["bazelw_test.sh"],
    data = [
        "environment.sh",
        "//:.bazelversion",
        "//:bazelw",
        "//third_party:cuda_headers.yml",
        "//third_party:environment.yml",
    ],
)

sh_binary(
    name = "mpirun",
    srcs = ["mpirun.sh"],
    visibility = ["//visibility:public"],
)

config_setting(
    name = "fastbuild",
    values = {"compilation_mode": "fastbuild"},
    visibility = ["//:__subpackages__"],
)

config_setting(
    name = "merged",
    define_values = {"sources": "merged"},
    visibility = ["//:__subpackages__"],
)

[config_setting(
    name = "sanitize_" + scope,
    define_values = {"sanitize": scope},
    visibility = ["//:__subpackages__"],
) for scope in [
    "all",
    "library",
]]
