"""Embeds a library's source code, as the gpt demo's text."""

_SourcesInfo = provider("The sources of a target and of all that it needs.", fields = ["files"])

_DEPS = ["deps", "implementation_deps"]

def _collect(_target, ctx):
    own = getattr(ctx.rule.files, "srcs", []) + getattr(ctx.rule.files, "hdrs", [])
    deps = [dep for name in _DEPS for dep in getattr(ctx.rule.attr, name, [])]
    return [_SourcesInfo(files = depset(own, transitive = [
        dep[_SourcesInfo].files
        for dep in deps
        if _SourcesInfo in dep and dep.label.workspace_name == ctx.label.workspace_name
    ]))]

_sources = aspect(implementation = _collect, attr_aspects = _DEPS)

def _source_text_impl(ctx):
    files = {
        file.path: file
        for file in ctx.attr.library[_SourcesInfo].files.to_list()
        if file.is_source and file.extension in ("cc", "h")
    }
    ctx.actions.run_shell(
        command = """out=$1; shift; (printf 'R"own_sources('; cat "$@"; echo ')own_sources"') >"$out" """,
        arguments = [ctx.outputs.out.path] + sorted(files),
        inputs = files.values(),
        outputs = [ctx.outputs.out],
        use_default_shell_env = True,
    )

source_text = rule(
    doc = "Writes the C++ files of a library and its dependencies here as one string literal.",
    implementation = _source_text_impl,
    attrs = {
        "library": attr.label(aspects = [_sources], mandatory = True),
        "out": attr.output(mandatory = True),
    },
)
