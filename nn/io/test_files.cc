#include "nn/io/test_files.h"

#include <gtest/gtest.h>
#include <zlib.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

namespace tandem::test {

namespace fs = std::filesystem;

std::string new_folder() {
  std::string path = testing::TempDir() + "XXXXXX";
  EXPECT_NE(mkdtemp(path.data()), nullptr);
  return path;
}

void write_file(const std::string& path, std::string_view bytes) {
  fs::create_directories(fs::path(path).parent_path());
  EXPECT_TRUE(std::ofstream(path, std::ios::binary) << bytes) << path;
}

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  EXPECT_TRUE(file) << path;
  return {std::istreambuf_iterator<char>(file), {}};
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::string gzip(std::string_view bytes) {
  const std::string path = new_folder() + "/file.gz";
  gzFile file = gzopen(path.c_str(), "wb");
  gzwrite(file, bytes.data(), bytes.size());
  EXPECT_EQ(gzclose(file), Z_OK);
  return read_file(path);
}

std::string idx_header(uint8_t type, const std::vector<uint32_t>& sizes) {
  std::string header = {0, 0, static_cast<char>(type),
                        static_cast<char>(sizes.size())};
  for (const uint32_t size : sizes) {
    for (const int shift : {24, 16, 8, 0}) {
      header += static_cast<char>(size >> shift);
    }
  }
  return header;
}

}  // namespace tandem::test
