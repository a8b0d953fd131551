load("//tools:rules.bzl", "tandem_test")

filegroup(
    name = "pages",
    srcs = ["//:README.md"] + glob(["*.md"]),
)

genrule(
    name = "extract_examples",
    srcs = [
        "extract_examples.py",
        ":pages",
        "@tandem_conda//:bin/python3",
    ],
    outs = ["examples.inc"],
    cmd = "$(location @tandem_conda//:bin/python3) $(location extract_examples.py) $(locations :pages) >$@",
)

tandem_test(
    name = "examples_test",
    srcs = [
        "examples.inc",
        "examples_test.cc",
    ],
    # An example shows a call, and need not use its result.
    copts = ["-Wno-unused"],
    deps = [
        "//:tandem",
        "//nn/distributed",
    ],
)

# The tour's one C++ block.
genrule(
    name = "extract_tour_step",
    srcs = ["tour.md"],
    outs = ["tour_step.inc"],
    cmd = "(echo '// NOLINTBEGIN'; sed -n '/^```cpp/,/^```/{/^```/!p}' $<; echo '// NOLINTEND') >$@",
)

tandem_test(
    name = "tour_test",
    srcs = [
        "tour_step.inc",
        "tour_test.cc",
    ],
    data = ["tour.md"],
    deps = [
        "//:tandem",
        "//autograd",
        "//compiler:passes",
        "//compiler:recording",
        "//compiler:test_graphs",
        "//tensor:types",
    ],
)

sh_test(
    name = "paths_test",
    size = "small",
    srcs = ["paths_test.sh"],
    data = [":pages"],
    # It reads the whole source tree, so its result may not be cached.
    tags = ["external"],
)
