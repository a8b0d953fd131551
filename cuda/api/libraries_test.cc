#include "cuda/api/libraries.h"

#include <algorithm>
#include <cstdlib>

#include "nn/io/test_files.h"

namespace tandem::internal::cuda {
namespace {

using test::throws_with;
using test::write_file;

class Search : public testing::Test {
 protected:
  // Points `variable` at a new prefix, and returns a library folder under that.
  std::filesystem::path install(const char* variable,
                                const std::string& below) {
    const std::string prefix = root_ + "/" + variable + " [*]";
    write_file(prefix + below + "/placeholder", "");
    setenv(variable, prefix.c_str(), 1);
    return prefix + below;
  }

  const std::string root_ = test::new_folder();
};

TEST_F(Search, FindsEveryKindOfInstallationInOrder) {
  std::vector<std::filesystem::path> expected{
      install("TANDEM_CUDA_PATH", "/nvidia/cudnn/lib"),
      "",
      install("TANDEM_CACHE", "/cuda/lib"),
      install("CUDA_HOME", "/lib64"),
      install("CONDA_PREFIX", "/lib"),
      install("VIRTUAL_ENV", "/lib/python3.12/site-packages/nvidia/cu13/lib"),
      root_ + "/python/lib/python3/dist-packages/nvidia/cublas/lib",
      install("HOME", "/.local/lib/python3.11/site-packages/nvidia/cudnn/lib")};
  write_file(expected[6] / "placeholder", "");
  write_file(root_ + "/python/bin/python3", "");
  setenv("PATH", ("/nowhere:" + root_ + "/python/bin/").c_str(), 1);

  std::vector<std::filesystem::path> found = library_folders();
  std::erase_if(found, [&](const auto& folder) {
    return std::ranges::count(expected, folder) == 0;
  });
  EXPECT_EQ(found, expected);
}

// No CUDA that old is looked for, so this fails whatever the machine has.
TEST_F(Search, SaysWhatIsMissingAndWhereItLooked) {
  setenv("TANDEM_CUDA_PATH", "/first:/second", 1);
  EXPECT_THAT(
      [] { load_nvrtc(11000); },
      throws_with("NVRTC",
                  "was not found in /first, /second, the loader's path"));
}

}  // namespace
}  // namespace tandem::internal::cuda
