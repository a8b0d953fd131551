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
