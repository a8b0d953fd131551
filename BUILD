exports_files([
    ".bazelversion",
    ".clang-tidy",
    "bazelw",
])
