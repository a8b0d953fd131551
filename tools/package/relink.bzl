"""Links programs again, against libtandem.so, so that the package holds the library once."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")

_PartsInfo = provider("What a program is linked from.", fields = ["objects", "linker_inputs"])

def _parts_impl(target, ctx):
    deps = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.rule.attr.deps])
    return [_PartsInfo(
        objects = target[OutputGroupInfo].compilation_outputs,
        linker_inputs = deps.linking_context.linker_inputs,
    )]

_parts = aspect(implementation = _parts_impl)

def _relinked_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    shared = ctx.file._shared
    in_shared = {part.owner: True for part in ctx.attr._static[CcInfo].linking_context.linker_inputs.to_list() if part.libraries}
    programs = []
    for program in ctx.attr.srcs:
        parts = program[_PartsInfo]
        own = [part for part in parts.linker_inputs.to_list() if part.owner not in in_shared]
        programs.append(cc_common.link(
            actions = ctx.actions,
            name = ctx.label.name + "/" + program.label.name,
            cc_toolchain = toolchain,
            feature_configuration = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain),
            compilation_outputs = cc_common.create_compilation_outputs(objects = parts.objects, pic_objects = parts.objects),
            linking_contexts = [cc_common.create_linking_context(linker_inputs = depset(own))],
            user_link_flags = ["-L" + shared.dirname, "-ltandem"],
            additional_inputs = [shared],
        ).executable)
    return [DefaultInfo(files = depset(programs))]

relinked = rule(
    implementation = _relinked_impl,
    attrs = {
        "srcs": attr.label_list(aspects = [_parts], doc = "cc_binary targets."),
        "_shared": attr.label(default = ":libtandem.so", allow_single_file = True),
        "_static": attr.label(default = ":contents"),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
