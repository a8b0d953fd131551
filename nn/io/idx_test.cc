#include "nn/io/idx.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <random>
#include <string>

#include "nn/io/test_files.h"

namespace tandem::test {
namespace {

using std::string_literals::operator""s;
using testing::ElementsAre;

class IdxTest : public testing::Test {
 protected:
  Tensor load(std::string_view bytes) const {
    write_file(path_, bytes);
    return load_idx(path_);
  }

  void expect_refused(std::string_view bytes, const std::string& cause) const {
    EXPECT_THAT([&] { load(bytes); }, throws_with("load_idx: " + path_, cause));
  }

  // Each test's file claims to be gzipped, whether it is or not.
  const std::string path_ = new_folder() + "/data.gz";
  const std::string matrix_ =
      "\0\0\x08\x02"
      "\0\0\0\x02"
      "\0\0\0\x03"
      "\1\2\3\4\5\xff"s;
};

TEST_F(IdxTest, ReadsPlainAndGzippedFiles) {
  const std::string two_members =
      gzip(matrix_.substr(0, 7)) + gzip(matrix_.substr(7));
  for (const std::string& bytes : {matrix_, gzip(matrix_), two_members,
                                   gzip(matrix_) + std::string(100'000, 0)}) {
    const Tensor matrix = load(bytes);
    EXPECT_EQ(matrix.dtype(), DType::kUInt8);
    EXPECT_EQ(matrix.shape(), Shape({2, 3}));
    EXPECT_THAT(matrix.to_vector<uint8_t>(), ElementsAre(1, 2, 3, 4, 5, 255));
  }
}

TEST_F(IdxTest, ReadsSignedIntegers) {
  const auto values = [&](uint8_t type, const std::string& data) {
    const Tensor loaded = load(idx_header(type, {2}) + data);
    EXPECT_EQ(loaded.dtype(), type == 0x09   ? DType::kInt8
                              : type == 0x0b ? DType::kInt16
                                             : DType::kInt32);
    return loaded.to_vector<int32_t>();
  };
  EXPECT_THAT(values(0x09, "\x7f\x80"), ElementsAre(127, -128));
  EXPECT_THAT(values(0x0b, "\x01\x02\xff\xfe"), ElementsAre(258, -2));
  EXPECT_THAT(values(0x0c, "\x01\x02\x03\x04\xff\xff\xff\xfd"),
              ElementsAre(0x01020304, -3));
}

TEST_F(IdxTest, ReadsFloats) {
  const Tensor singles =
      load(idx_header(0x0d, {2}) + "\x3f\xc0\0\0\xc1\x20\0\0"s);
  EXPECT_EQ(singles.dtype(), DType::kFloat32);
  EXPECT_THAT(singles.to_vector<float>(), ElementsAre(1.5, -10));

  const Tensor doubles =
      load(idx_header(0x0e, {1}) + "\x3f\xb9\x99\x99\x99\x99\x99\x9a");
  EXPECT_EQ(doubles.dtype(), DType::kFloat64);
  EXPECT_THAT(doubles.to_vector<double>(), ElementsAre(0.1));
}

TEST_F(IdxTest, ReadsScalarsAndEmptyArrays) {
  const Tensor scalar = load(idx_header(0x08, {}) + "\7");
  EXPECT_EQ(scalar.shape(), Shape());
  EXPECT_EQ(scalar.item<uint8_t>(), 7);
  EXPECT_EQ(load(idx_header(0x0d, {0, 28})).shape(), Shape({0, 28}));
}

TEST_F(IdxTest, ReadsFilesOfManyChunks) {
  // Noise hardly compresses, and the zeros after it do so a thousandfold.
  std::vector<uint8_t> values(600'000);
  std::generate_n(values.begin(), 200'000, std::minstd_rand());
  const std::string bytes =
      idx_header(0x08, {600'000}) + std::string(values.begin(), values.end());
  EXPECT_TRUE(load(bytes).to_vector<uint8_t>() == values);
  EXPECT_TRUE(load(gzip(bytes)).to_vector<uint8_t>() == values);
}

TEST_F(IdxTest, RefusesAFileCutAtAnyByte) {
  for (const std::string& bytes : {matrix_, gzip(matrix_)}) {
    for (size_t size = 2; size < bytes.size(); ++size) {
      SCOPED_TRACE(size);
      expect_refused(bytes.substr(0, size), "is cut off");
    }
  }
  expect_refused(matrix_.substr(0, 16),
                 "the header promises 6 bytes, but only 4 follow");
}

TEST_F(IdxTest, RefusesTrailingData) {
  expect_refused(matrix_ + "x", "has trailing data");
  expect_refused(gzip(matrix_ + "x"), "has trailing data");
  expect_refused(gzip(matrix_) + "x", "has trailing data");
  expect_refused(gzip(matrix_) + "\0x"s, "has trailing data");
}

TEST_F(IdxTest, RefusesCorruptGzip) {
  // The first block's header, the checksum and the length.
  const std::string good = gzip(matrix_);
  for (const size_t position : {size_t{10}, good.size() - 8, good.size() - 4}) {
    std::string bytes = good;
    bytes[position] ^= 4;
    expect_refused(bytes, "is a corrupt gzip file");
  }
}

TEST_F(IdxTest, DoesNotTrustTheHeader) {
  expect_refused(idx_header(0x08, {1 << 20, 1 << 14}) + "x",
                 "promises 17179869184 bytes, but only 1");
  expect_refused(gzip(idx_header(0x08, {1 << 30})), "of gzip cannot hold");
  expect_refused(idx_header(0x0e, {1U << 31, 1U << 31, 4}),
                 "over the limit of 16 GiB");
  expect_refused(idx_header(0x08, {0, ~0U, ~0U, ~0U}),
                 "over the limit of 16 GiB");
  expect_refused(idx_header(0x08, std::vector<uint32_t>(255, 1)) + "x",
                 "has 255 dimensions");
  expect_refused(idx_header(0x0a, {1}) + "x", "unknown type code 0x0a");
}

TEST_F(IdxTest, SaysWhatAWrongFileIs) {
  expect_refused("", "is empty");
  expect_refused("\n<!DOCTYPE html><title>404</title>", "HTML");
  expect_refused(gzip("<HTML>"), "HTML");
  expect_refused("version https://git-lfs.github.com/spec/v1\n",
                 "Git LFS pointer");
  expect_refused("\x80\x04\x95", "Python pickle");
  expect_refused("PK\3\4archive/data.pkl", "zip archive");
  expect_refused(gzip(gzip(matrix_)), "gzipped twice");
  expect_refused("label,pixel1", "starts with the bytes 6c 61 62 65");
}

TEST_F(IdxTest, NamesWhatIsWrongWithThePath) {
  EXPECT_THAT([&] { load_idx(path_); }, throws_with(path_ + " does not exist"));
  const std::string folder = new_folder();
  EXPECT_THAT([&] { load_idx(folder); },
              throws_with(folder + " is a directory"));
  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  EXPECT_THAT([&] { load_idx(path_); }, throws_with(path_ + " is empty"));
}

}  // namespace
}  // namespace tandem::test
