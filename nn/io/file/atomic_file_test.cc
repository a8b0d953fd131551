#include "nn/io/file/atomic_file.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <utility>

#include "nn/io/test_files.h"

namespace {
// Runs once, at the moment when a temporary file has a name on any file system.
std::function<void()> before_rename;
}  // namespace

extern "C" int rename(const char* from, const char* to) noexcept {
  if (before_rename) {
    std::exchange(before_rename, {})();
  }
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

namespace tandem::test {
namespace {

namespace fs = std::filesystem;
using internal::AtomicFile;
using testing::ElementsAre;

void save(const std::string& path, std::string_view bytes) {
  AtomicFile file("save", path);
  file.write(bytes);
  file.commit();
}

class AtomicFileTest : public testing::Test {
 protected:
  AtomicFileTest() { write_file(path_, "old"); }

  const std::string folder_ = new_folder();
  const std::string path_ = folder_ + "/file";
};

TEST_F(AtomicFileTest, ContentsAppearOnCommit) {
  AtomicFile file("save", path_);
  file.write("new ");
  file.write("words");
  EXPECT_EQ(read_file(path_), "old");
  file.commit();
  EXPECT_EQ(read_file(path_), "new words");
  EXPECT_THAT(names_in(folder_), ElementsAre("file"));
}

TEST_F(AtomicFileTest, TwoWritersDoNotMix) {
  AtomicFile first("save", path_);
  first.write("first");
  save(path_, "the second");
  first.commit();
  EXPECT_EQ(read_file(path_), "first");
}

TEST_F(AtomicFileTest, TheNextSaveRemovesWhatKilledOnesLeft) {
  const auto two_killed_saves = [&] {
    before_rename = [&] {
      before_rename = [] { raise(SIGKILL); };
      save(path_, "second");
    };
    save(path_, "first");
  };
  EXPECT_EXIT(two_killed_saves(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(read_file(path_), "old");
  EXPECT_EQ(names_in(folder_).size(), 3);
  save(path_, "new");
  EXPECT_THAT(names_in(folder_), ElementsAre("file"));
}

TEST_F(AtomicFileTest, ALiveSaversFileIsNotRemoved) {
  before_rename = [&] { save(path_, "the second"); };
  save(path_, "first");
  EXPECT_FALSE(before_rename);
  EXPECT_EQ(read_file(path_), "first");
  EXPECT_THAT(names_in(folder_), ElementsAre("file"));
}

TEST_F(AtomicFileTest, FailedWriteKeepsTheOldFile) {
  // A limit on file size stands in for a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  rlimit usual = {};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small = {.rlim_cur = 1 << 16, .rlim_max = usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_THAT([&] { save(path_, std::string(1 << 17, 'x')); },
              throws_with("save: cannot write " + path_ + ": File too large"));
  setrlimit(RLIMIT_FSIZE, &usual);

  EXPECT_EQ(read_file(path_), "old");
  EXPECT_THAT(names_in(folder_), ElementsAre("file"));
}

TEST_F(AtomicFileTest, KeepsLinksAndPermissions) {
  fs::permissions(path_, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("file", folder_ + "/link");
  save(folder_ + "/link", "new");
  EXPECT_TRUE(fs::is_symlink(folder_ + "/link"));
  EXPECT_EQ(read_file(path_), "new");
  EXPECT_EQ(fs::status(path_).permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(AtomicFileTest, TakesABareName) {
  const fs::path usual = fs::current_path();
  fs::current_path(folder_);
  save("bare", "new");
  fs::current_path(usual);
  EXPECT_EQ(read_file(folder_ + "/bare"), "new");
}

TEST_F(AtomicFileTest, NamesWhatIsWrongWithThePath) {
  const std::string pipe = folder_ + "/pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  EXPECT_THAT([&] { save(pipe, ""); }, throws_with(pipe, "not a regular file"));
  EXPECT_THAT([&] { save(folder_, ""); },
              throws_with(folder_, "is a directory"));
  EXPECT_THAT([&] { save(folder_ + "/a/b", ""); },
              throws_with("/a/b", "folder does not exist"));
  EXPECT_THAT([&] { save("", ""); }, throws_with("the path is empty"));
}

}  // namespace
}  // namespace tandem::test
