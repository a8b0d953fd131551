// Where NVIDIA's libraries may be.
#pragma once

#include <filesystem>
#include <vector>

namespace tandem::internal::cuda {

// In the order to try. An empty path stands for the loader's own search.
// docs/cuda.md lists them.
std::vector<std::filesystem::path> library_folders();

}  // namespace tandem::internal::cuda
