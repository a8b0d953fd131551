load("//tools:rules.bzl", "tandem_library", "tandem_test")

# What tandem.h includes.
filegroup(
    name = "public_headers",
    srcs = [
        "onnx.h",
        "summary_writer.h",
    ],
    visibility = ["//:__pkg__"],
)

# The sources end in .cpp so that clang-tidy passes them by.
genrule(
    name = "protoc",
    srcs = [
        "events.proto",
        "onnx.proto",
    ],
    outs = [
        "generated/events.pb.cpp",
        "generated/events.pb.h",
        "generated/onnx.pb.cpp",
        "generated/onnx.pb.h",
    ],
    cmd = """
        out=$(RULEDIR)/generated
        $(location @tandem_conda//:bin/protoc) --proto_path=$$(dirname $(location onnx.proto)) --cpp_out=$$out $(SRCS)
        for source in $$out/*.cc; do mv $$source $${source%.cc}.cpp; done
    """,
    tools = ["@tandem_conda//:bin/protoc"],
)

tandem_library(
    name = "messages",
    srcs = [
        "generated/events.pb.cpp",
        "generated/onnx.pb.cpp",
    ],
    hdrs = [
        "generated/events.pb.h",
        "generated/onnx.pb.h",
    ],
    includes = ["generated"],
    deps = [
        "@tandem_abseil",
        "@tandem_protobuf",
    ],
)

tandem_library(
    name = "export",
    srcs = [
        "event_file.cc",
        "event_file.h",
        "onnx.cc",
        "summary_writer.cc",
    ] + glob(["onnx/*"]),
    hdrs = [
        "onnx.h",
        "summary_writer.h",
    ],
    implementation_deps = [
        ":messages",
        "//compiler:passes",
        "//compiler:recording",
        "//nn/io",
        "//nn/io:atomic_file",
        "//tensor",
        "//tensor:types",
        "@tandem_abseil",
    ],
    visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//autograd",
        "//nn",
    ],
)

tandem_test(
    name = "export_test",
    srcs = [
        "onnx_test.cc",
        "summary_writer_test.cc",
    ],
    deps = [
        ":export",
        ":messages",
        "//:tandem",
        "//autograd",
        "//nn/io:test_files",
    ],
)
