// Runs the real fetch script, apt and curl, against a Debian repository in a
// folder and an upstream server on the loopback interface.
#include "demos/support/dataset_cache.h"

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "nn/io/test_files.h"

namespace tandem::demos {
namespace {

using test::gzip;
using test::read_file;
using test::write_file;
using testing::ElementsAre;
using testing::HasSubstr;

// The SHA-256 of "abc" and of "", as the standard gives them.
constexpr char kAbcHash[] =
    "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
constexpr char kEmptyHash[] =
    "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

bool shell(const std::string& command) {
  // NOLINTNEXTLINE(bugprone-command-processor): the commands are our own.
  return std::system(command.c_str()) == 0;
}

// Serves the files of a folder over HTTP.
class LoopbackServer {
 public:
  explicit LoopbackServer(std::string folder) : folder_(std::move(folder)) {
    sockaddr_in address = {.sin_family = AF_INET,
                           .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof(address);
    EXPECT_TRUE(bind(listener_, generic, size) == 0 &&
                listen(listener_, 8) == 0 &&
                getsockname(listener_, generic, &size) == 0);
    url_ = absl::StrCat("http://127.0.0.1:", ntohs(address.sin_port));
    thread_ = std::thread([this] {
      for (int client = 0; (client = accept4(listener_, nullptr, nullptr,
                                             SOCK_CLOEXEC)) >= 0;) {
        answer(client);
        close(client);
      }
    });
  }

  ~LoopbackServer() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }

  const std::string& url() const { return url_; }
  int requests() const { return requests_; }

 private:
  void answer(int client) {
    std::string request;
    for (char byte = 0;
         !request.ends_with("\r\n\r\n") && read(client, &byte, 1) == 1;) {
      request += byte;
    }
    ++requests_;
    const std::vector<std::string> words = absl::StrSplit(request, ' ');
    const std::string path = folder_ + words.at(1);
    const bool found = std::filesystem::is_regular_file(path);
    const std::string body = found ? read_file(path) : "";
    const std::string reply =
        absl::StrCat("HTTP/1.0 ", found ? "200 OK" : "404 Not Found",
                     "\r\nContent-Length: ", body.size(), "\r\n\r\n", body);
    send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
  }

  const std::string folder_;
  const int listener_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::string url_;
  std::atomic<int> requests_ = 0;
  std::thread thread_;
};

class DatasetCacheTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!shell("(command -v curl || command -v wget) >/dev/null")) {
      GTEST_SKIP() << "needs curl or wget";
    }
    setenv("TANDEM_CACHE", cache_.c_str(), 1);
    write_dataset(root_ + "/upstream");

    // apt sees nothing of this machine: it has no sources and no lists.
    for (const char* file :
         {"etc/apt/sources.list", "etc/apt/apt.conf.d/empty", "status"}) {
      write_file(root_ + "/apt/" + file, "");
    }
    write_file(root_ + "/apt.conf",
               absl::StrCat("Dir \"", root_, "/apt\";\n",
                            "Dir::State::status \"", root_, "/apt/status\";\n",
                            "APT::Sandbox::User \"root\";\n"));
    setenv("APT_CONFIG", (root_ + "/apt.conf").c_str(), 1);
  }

  static void write_dataset(const std::string& folder) {
    write_file(folder + "/abc.gz", gzip("abc"));
    write_file(folder + "/empty.gz", gzip(""));
  }

  void expect_cached() const {
    EXPECT_EQ(find_or_fetch(dataset_), cached_);
    EXPECT_THAT(test::names_in(cached_), ElementsAre("abc.gz", "empty.gz"));
    EXPECT_EQ(read_file(cached_ + "/abc.gz"), gzip("abc"));
    EXPECT_FALSE(std::filesystem::exists(cached_ + ".partial"));
  }

  void expect_refused(const std::string& reason) const {
    testing::internal::CaptureStderr();
    EXPECT_THAT([&] { find_or_fetch(dataset_); },
                test::throws_with("cannot fetch toy", "--data"));
    EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr(reason));
    EXPECT_THAT(test::names_in(cached_), testing::IsEmpty());
  }

  const std::string root_ = test::new_folder();
  const std::string cache_ = root_ + "/it's my $cache";
  const std::string cached_ = cache_ + "/datasets/toy";
  const LoopbackServer upstream_{root_ + "/upstream"};
  const Dataset dataset_ = {
      .name = "toy",
      .debian_package = "dataset-toy",
      .installed_folder = root_ + "/installed",
      .upstream_url = upstream_.url(),
      .files = {{"abc.gz", kAbcHash}, {"empty.gz", kEmptyHash}},
  };
};

TEST_F(DatasetCacheTest, PrefersTheInstalledPackage) {
  write_dataset(dataset_.installed_folder);
  write_dataset(cached_);
  EXPECT_EQ(find_or_fetch(dataset_), dataset_.installed_folder);
}

TEST_F(DatasetCacheTest, FindsTheCacheWhereBazelwKeepsIt) {
  setenv("TANDEM_CACHE", "", 1);
  setenv("XDG_CACHE_HOME", (root_ + "/xdg").c_str(), 1);
  setenv("HOME", (root_ + "/home").c_str(), 1);
  EXPECT_EQ(find_or_fetch(dataset_), root_ + "/xdg/tandem/datasets/toy");
  unsetenv("XDG_CACHE_HOME");
  EXPECT_EQ(find_or_fetch(dataset_),
            root_ + "/home/.cache/tandem/datasets/toy");
}

TEST_F(DatasetCacheTest, UnpacksThePackageWithNoListsAndABrokenSource) {
  if (!shell("command -v apt-get >/dev/null")) {
    GTEST_SKIP() << "needs apt";
  }
  const std::string control =
      "Package: dataset-toy\nVersion: 1\nArchitecture: all\nMaintainer: "
      "Toy\nDescription: toy\n";
  write_file(root_ + "/package/DEBIAN/control", control);
  write_dataset(root_ + "/package/usr/share/datasets/toy");
  write_file(root_ + "/repository/Packages", control + "Filename: ./toy.deb\n");
  ASSERT_TRUE(shell("cd '" + root_ + R"sh(/repository' &&
      chmod 755 ../package/DEBIAN && dpkg-deb --build ../package toy.deb &&
      echo "Size: $(wc -c <toy.deb)" >>Packages &&
      echo "SHA256: $(sha256sum toy.deb | cut -c1-64)" >>Packages)sh"));
  write_file(
      root_ + "/apt/etc/apt/sources.list",
      absl::StrCat("deb [trusted=yes] copy:", root_, "/missing ./\n",
                   "deb [trusted=yes] copy:", root_, "/repository ./\n"));

  expect_cached();
  EXPECT_EQ(upstream_.requests(), 0);
}

TEST_F(DatasetCacheTest, DownloadsFromUpstreamOnce) {
  auto other_run = std::async(std::launch::async, [&] { expect_cached(); });
  expect_cached();
  other_run.get();
  expect_cached();
  EXPECT_EQ(upstream_.requests(), dataset_.files.size());
}

TEST_F(DatasetCacheTest, RecoversFromAKilledRun) {
  write_file(cached_ + "/empty.gz", gzip(""));
  write_file(cached_ + ".partial/abc.gz", "half a download");
  expect_cached();
}

TEST_F(DatasetCacheTest, RefusesOtherContents) {
  write_file(root_ + "/upstream/empty.gz", gzip("abc"));
  expect_refused(
      absl::StrCat("empty.gz is damaged: its SHA-256 is ", kAbcHash));
}

TEST_F(DatasetCacheTest, RefusesAFileCutOffInItsChecksum) {
  const std::string whole = gzip("abc");
  write_file(root_ + "/upstream/abc.gz", whole.substr(0, whole.size() - 3));
  expect_refused("abc.gz is damaged");
}

TEST_F(DatasetCacheTest, ReportsAMissingFile) {
  std::filesystem::remove(root_ + "/upstream/empty.gz");
  expect_refused("404");
}

}  // namespace
}  // namespace tandem::demos
