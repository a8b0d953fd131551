"""For tests that load NVIDIA's real libraries."""

# The `env_inherit` that says where they are, and whether they may be missing.
CUDA_ENVIRONMENT = [
    "CONDA_PREFIX",
    "CUDA_HOME",
    "LD_LIBRARY_PATH",
    "TANDEM_CACHE",
    "TANDEM_CUDA_PATH",
    "TANDEM_REQUIRE_CUDA_LIBRARIES",
    "VIRTUAL_ENV",
]
