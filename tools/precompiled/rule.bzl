"""Precompiles a header, for GCC and for clang-tidy.

A target that depends on the result includes it with `-include precompiled.h`. If its
flags do not suit the precompiled form, GCC reads the header itself.
"""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load("//tools:clang_tidy.bzl", "ClangHeaderInfo", "clang_flags")

def _for_gcc(ctx, cc, header):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    flags = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = ACTION_NAMES.cpp_compile,
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
            quote_include_directories = cc.quote_includes,
            system_include_directories = cc.system_includes,
            use_pic = True,
        ),
    )
    out = ctx.actions.declare_file(ctx.label.name + "/precompiled.h.gch")
    ctx.actions.run(
        executable = toolchain.compiler_executable,
        # With -MD it keeps the list of its headers, for -fpch-deps.
        arguments = flags + (["-MD", "-MF", "/dev/null"] if ctx.attr.with_tandem else []) + ["-x", "c++-header", header.path, "-o", out.path],
        inputs = depset([header], transitive = [cc.headers]),
        outputs = [out],
        mnemonic = "Precompile",
    )
    return out

def _for_clang(ctx, cc):
    chain = []

    def extend(name, arguments):
        out = ctx.actions.declare_file("%s/%s.pch" % (ctx.label.name, name))
        ctx.actions.run(
            executable = ctx.file._clang,
            arguments = [
                clang_flags(ctx, cc),
                ctx.actions.args().add_all(ctx.attr.copts).add_all(chain[-1:], before_each = "-include-pch"),
                "-w",
                "-fpch-instantiate-templates",
                # Bazel keeps it across checkouts, which change the headers' times. Clang
                # would take them for other files, and read them again despite #pragma once.
                "-Xclang",
                "-fno-pch-timestamp",
                "-xc++-header",
                "-o" + out.path,
            ] + arguments,
            inputs = depset(chain, transitive = [cc.headers]),
            outputs = [out],
            # It holds the paths of its sources, and a sandbox's do not last.
            execution_requirements = {"no-sandbox": "1"},
            mnemonic = "Precompile",
        )
        chain.append(out)

    # To walk the functions of other people's headers for each unit would take a quarter of
    # clang-tidy's time. <memory> stays whole, since make_unique is what instantiates some of
    # our class templates.
    extend("memory", ["-include", "memory", "/dev/null"])
    extend("third_party", ["-Xclang", "-skip-function-bodies", ctx.file.header.path])

    # A test need not walk tandem.h's functions again: the library, demos and benchmarks do.
    if ctx.attr.with_tandem and ctx.attr.testonly:
        extend("tandem", ["-Xclang", "-skip-function-bodies", "-include", "tandem.h", "/dev/null"])
    return ClangHeaderInfo(chain = chain)

def _precompiled_header_impl(ctx):
    cc = cc_common.merge_compilation_contexts(
        compilation_contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps] +
                               [cc_common.create_compilation_context(headers = depset([ctx.file.header]))],
    )
    paths = [ctx.label.package + "/" + ctx.file.header.basename]
    if ctx.attr.with_tandem:
        paths.append("tandem.h")
    header = ctx.actions.declare_file(ctx.label.name + "/precompiled.h")
    ctx.actions.write(header, "".join(['#include "%s"\n' % path for path in paths]))
    own = cc_common.create_compilation_context(
        headers = depset([header, _for_gcc(ctx, cc, header)]),
        quote_includes = depset([header.dirname]),
    )
    return [
        CcInfo(compilation_context = cc_common.merge_compilation_contexts(compilation_contexts = [own, cc])),
        _for_clang(ctx, cc),
    ]

precompiled_header = rule(
    implementation = _precompiled_header_impl,
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "header": attr.label(allow_single_file = True),
        "with_tandem": attr.bool(doc = "Whether tandem.h follows the header."),
        "_clang": attr.label(default = "@tandem_conda//:bin/clang-22", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
