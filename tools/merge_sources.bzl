"""Compiles the sources of a target as one unit.

Half of a build goes to reading the same headers for each file. The library's ordinary
build pays that, so that it is incremental and finds a missing #include. Tests' own code
does not, nor does a build under --config=merged. The price: two sources of one target
share their private names.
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

def merge_sources(name, srcs, unmerged, testonly, when):
    """Declares the merged unit of a target.

    Args:
      name: the target's.
      srcs: its sources and private headers.
      unmerged: those of them that must be compiled alone.
      testonly: as for the target.
      when: the conditions under which to merge, or None for always.

    Returns:
      The target's `srcs`, and what to add to its dependencies.
    """
    merged = [path for path in srcs if path.endswith(".cc") and path[0] not in ":/" and path not in unmerged]
    if len(merged) < 2:
        return srcs, []
    unit = name + "_unit.cc"
    _unit(name = name + "_unit", out = unit, paths = [native.package_name() + "/" + path for path in merged])
    cc_library(name = name + "_sources", textual_hdrs = merged, testonly = testonly)

    def choose(if_merged, otherwise):
        if when == None:
            return if_merged
        return select({condition: if_merged for condition in when} | {"//conditions:default": otherwise})

    return choose([unit] + [path for path in srcs if path not in merged], srcs), choose([name + "_sources"], [])
