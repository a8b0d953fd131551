load("//tools:rules.bzl", "tandem_binary")

# Tandem's halves of check.py.
[
    tandem_binary(
        name = name,
        testonly = True,
        srcs = [name + ".cc"],
        optimize = False,
        deps = ["//:tandem"],
    )
    for name in ("layers", "training")
]
