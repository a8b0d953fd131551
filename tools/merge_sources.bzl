"""Compiles the sources of a folder as one unit, under --config=merged.

Half of a build goes to reading the same headers for each file. The ordinary build pays
that, so that it is incremental and finds a missing #include. Builds that start from
nothing need not. The price: two sources of one target and folder may not define the
same private name.
"""

load("@rules_cc//cc:defs.bzl", "cc_library")

def _unit_impl(ctx):
    lines = [
        '#include "%s"  // NOLINT(bugprone-suspicious-include)\n' % path
        for path in ctx.attr.paths
    ]
    ctx.actions.write(ctx.outputs.out, "".join(lines))

_unit = rule(
    implementation = _unit_impl,
    attrs = {"out": attr.output(), "paths": attr.string_list()},
)

def merge_sources(name, srcs, unmerged, testonly):
    """Declares the merged units of a target.

    Args:
      name: the target's.
      srcs: its sources and private headers.
      unmerged: those of them that must be compiled alone.
      testonly: as for the target.

    Returns:
      The target's `srcs`, and what to add to its dependencies.
    """
    folders = {}
    for path in srcs:
        if path.endswith(".cc") and path[0] not in ":/" and path not in unmerged:
            folders.setdefault(path.rpartition("/")[0], []).append(path)
    units, merged = [], []
    for folder, paths in folders.items():
        if len(paths) > 1:
            unit = "_".join([name] + folder.split("/") + ["unit"])
            _unit(
                name = unit,
                out = unit + ".cc",
                paths = [native.package_name() + "/" + path for path in paths],
            )
            units.append(unit + ".cc")
            merged += paths
    if not units:
        return srcs, []
    cc_library(name = name + "_sources", textual_hdrs = merged, testonly = testonly)
    on, off = Label("//tools:merged"), "//conditions:default"
    return (
        select({on: units + [path for path in srcs if path not in merged], off: srcs}),
        select({on: [name + "_sources"], off: []}),
    )
