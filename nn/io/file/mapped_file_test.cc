#include "nn/io/mapped_file.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include "nn/io/test_files.h"

namespace tandem::test {
namespace {

using std::string_literals::operator""s;
using testing::ElementsAre;

TEST(FromFileTest, WritesReachTheFileOnlyIfItIsShared) {
  const std::string path = new_folder() + "/numbers";
  const std::string bytes = "\1\0\0\0\0\1\0\0"s;
  write_file(path, bytes);
  const Tensor own = from_file(path, {.dtype = DType::kInt32});
  EXPECT_THAT(own.to_vector<int>(), ElementsAre(1, 256));
  EXPECT_THAT(own.add_(1).to_vector<int>(), ElementsAre(2, 257));
  EXPECT_EQ(read_file(path), bytes);
  from_file(path, {.shared = true, .size = 2, .dtype = DType::kUInt8}).fill_(7);
  EXPECT_EQ(read_file(path), "\7\7\0\0\0\1\0\0"s);
  EXPECT_EQ(from_file(path, {.size = 0}).shape(), Shape({0}));
}

TEST(FromFileTest, MapsMoreThanMemoryHolds) {
  const std::string path = new_folder() + "/tokens";
  write_file(path, "\1\2\xff\xff");
  constexpr int64_t kBytes = int64_t{1} << 38;  // A hole takes no disk.
  ASSERT_EQ(truncate(path.c_str(), kBytes), 0);
  const Memmap<uint16_t> tokens(path);
  const Tensor bytes = from_file(path, {.dtype = DType::kUInt8});
  EXPECT_EQ(tokens.size(), kBytes / 2);
  EXPECT_EQ(tokens.slice(0, 3).dtype(), DType::kInt64);
  EXPECT_THAT(tokens.slice(0, 3).to_vector<int>(), ElementsAre(513, 65535, 0));
  EXPECT_THAT(bytes.slice(0, 1, 3).to_vector<int>(), ElementsAre(2, 255));
  EXPECT_EQ(bytes[-1].item<int>(), 0);
  unlink(path.c_str());
}

TEST(FromFileTest, NamesWhatItRefuses) {
  const std::string folder = new_folder(), path = folder + "/odd";
  write_file(path, "12345");
  EXPECT_THAT([&] { from_file(path); },
              throws_with("odd has 5 bytes", "no whole number"));
  EXPECT_THAT([&] { from_file(path, {.size = 2}); },
              throws_with("too few for 2"));
  EXPECT_THAT([&] { from_file(path, {.size = -1}); }, throws_with("is -1"));
  EXPECT_THAT([&] { from_file(path + "x"); }, throws_with("does not exist"));
  EXPECT_THAT([&] { from_file(folder); }, throws_with("is a directory"));
  EXPECT_THAT([&] { Memmap<uint8_t>(path).slice(2, 6); },
              throws_with("from 2 to 6", "5 elements"));
}

}  // namespace
}  // namespace tandem::test
