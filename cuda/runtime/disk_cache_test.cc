#include "cuda/runtime/disk_cache.h"

#include <sys/stat.h>

#include "nn/io/test_files.h"

namespace tandem::internal::cuda {
namespace {

class Disk : public testing::Test {
 protected:
  std::string only_file() const {
    return folder_ + "/" + test::names_in(folder_).at(0);
  }

  const std::string folder_ = test::new_folder() + "/new/kernels";
  const std::string value_{"a\0b", 3};
};

TEST_F(Disk, KeepsAValueForAnotherProcessInAPrivateFolder) {
  DiskCache(folder_).store("key", value_);
  EXPECT_EQ(DiskCache(folder_).find("key"), value_);
  EXPECT_EQ(DiskCache(folder_).find("other key"), std::nullopt);
  EXPECT_EQ(test::names_in(folder_).size(), 1);
  EXPECT_EQ(std::filesystem::status(folder_).permissions(),
            std::filesystem::perms::owner_all);
}

TEST_F(Disk, TakesAnyDamageForAMiss) {
  const DiskCache cache(folder_);
  cache.store("key", value_);
  const std::string whole = test::read_file(only_file());
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 1;
    for (const std::string& damaged : {changed, whole.substr(0, i)}) {
      test::write_file(only_file(), damaged);
      EXPECT_EQ(cache.find("key"), std::nullopt) << "at byte " << i;
    }
  }
}

TEST_F(Disk, NeverGivesAnotherKeysValue) {
  const DiskCache cache(folder_);
  cache.store("first", value_);
  const std::string firsts = test::read_file(only_file());
  std::filesystem::remove(only_file());
  cache.store("other", value_);
  test::write_file(only_file(), firsts);
  EXPECT_EQ(cache.find("other"), std::nullopt);
}

TEST_F(Disk, IgnoresAFolderThatOthersCanWrite) {
  DiskCache(folder_).store("key", value_);
  chmod(folder_.c_str(), 0777);
  EXPECT_EQ(DiskCache(folder_).find("key"), std::nullopt);
}

TEST_F(Disk, DeletesWhatWasUsedLongestAgoBeyondItsBudget) {
  const DiskCache cache(folder_, 2500);
  const std::string large(1000, 'x');
  for (const char* key : {"used", "unused"}) {
    cache.store(key, large);
    for (const auto& file : std::filesystem::directory_iterator(folder_)) {
      last_write_time(file, file.last_write_time() - std::chrono::hours(1));
    }
  }
  EXPECT_EQ(cache.find("used"), large);
  cache.store("new", large);
  EXPECT_EQ(cache.find("unused"), std::nullopt);
  EXPECT_EQ(cache.find("used"), large);
  EXPECT_EQ(cache.find("new"), large);
}

TEST_F(Disk, PassesItsBudgetByASixteenthAtMost) {
  const DiskCache cache(folder_, 1600);
  for (int i = 0; i < 200; ++i) {
    cache.store(std::to_string(i), "0123456789");
    uintmax_t bytes = 0;
    for (const auto& file : std::filesystem::directory_iterator(folder_)) {
      bytes += file.file_size();
    }
    ASSERT_LE(bytes, 1700);
  }
}

TEST_F(Disk, DoesWithoutAFolder) {
  const DiskCache cache("/dev/null/kernels");
  cache.store("key", value_);
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

}  // namespace
}  // namespace tandem::internal::cuda
