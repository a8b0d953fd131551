#include "nn/io/npy.h"

#include <gtest/gtest.h>

#include <string>

#include "autograd/factories.h"
#include "nn/io/test_files.h"

namespace tandem::test {
namespace {

using std::string_literals::operator""s;

std::string saved(const Tensor& tensor) {
  const std::string path = new_folder() + "/array.npy";
  save_npy(tensor, path);
  return read_file(path);
}

// The 128 bytes with which numpy.save starts such an array.
std::string header(const std::string& type, const std::string& shape) {
  std::string bytes = "\x93NUMPY\1\0\x76\0{'descr': '"s + type +
                      "', 'fortran_order': False, 'shape': " + shape + ", }";
  bytes.resize(127, ' ');
  return bytes + "\n";
}

TEST(NpyTest, WritesEachDTypeAsNumPyDoes) {
  const Tensor values = tensor({0, 2}, {2});
  EXPECT_EQ(saved(values), header("<f4", "(2,)") + "\0\0\0\0\0\0\0\x40"s);
  EXPECT_EQ(saved(values.to(DType::kFloat64)),
            header("<f8", "(2,)") + std::string(15, 0) + "\x40");
  EXPECT_EQ(saved(values.to(DType::kBool)), header("|b1", "(2,)") + "\0\1"s);
  EXPECT_EQ(saved(values.to(DType::kUInt8)), header("|u1", "(2,)") + "\0\2"s);
  EXPECT_EQ(saved(values.to(DType::kInt32)),
            header("<i4", "(2,)") + "\0\0\0\0\2\0\0\0"s);
  EXPECT_EQ(saved(values.to(DType::kInt64)),
            header("<i8", "(2,)") + std::string(8, 0) + "\2\0\0\0\0\0\0\0"s);
}

TEST(NpyTest, WritesAViewInRowMajorOrder) {
  const Tensor matrix = tensor(std::vector<uint8_t>{1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_EQ(saved(matrix.transpose(0, 1)),
            header("|u1", "(3, 2)") + "\1\4\2\5\3\6");
}

TEST(NpyTest, WritesScalarsAndEmptyArrays) {
  EXPECT_EQ(saved(ones({}, {.requires_grad = true})),
            header("<f4", "()") + "\0\0\x80\x3f"s);
  EXPECT_EQ(saved(zeros({0, 3})), header("<f4", "(0, 3)"));
}

TEST(NpyTest, NamesTheCauseOfAFailure) {
  const std::string path = new_folder() + "/missing/array.npy";
  EXPECT_THAT([&] { save_npy(Tensor(), path); }, fails_with(path, "undefined"));
  EXPECT_THAT([&] { save_npy(ones({1}), path); },
              fails_with("save_npy: cannot write " + path));
}

}  // namespace
}  // namespace tandem::test
