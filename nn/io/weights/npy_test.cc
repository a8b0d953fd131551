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
  EXPECT_THAT([&] { save_npy(Tensor(), path); },
              throws_with(path, "undefined"));
  EXPECT_THAT([&] { save_npy(ones({1}), path); },
              throws_with("save_npy: cannot write " + path));
}

Tensor load_npy_bytes(const std::string& bytes) {
  const std::string path = new_folder() + "/array.npy";
  write_file(path, bytes);
  return load_npy(path);
}

std::string pair_of(const std::string& type, const std::string& data) {
  return npy_file(
      1, "{'descr': '" + type + "', 'fortran_order': False, 'shape': (2,), }",
      data);
}

TEST(NpyTest, ReadsEveryVersionAndSpelling) {
  for (int version : {1, 2, 3}) {
    for (const char* dict :
         {"{'descr': '<i4', 'fortran_order': False, 'shape': (1, 2), }   ",
          R"({"shape":(1L,2L),"descr":"=i4","fortran_order":False})"}) {
      const Tensor array =
          load_npy_bytes(npy_file(version, dict, "\7\0\0\0\xff\xff\xff\xff"s));
      EXPECT_EQ(array.shape(), Shape({1, 2}));
      EXPECT_EQ(array.to_vector<int>(), std::vector({7, -1}));
    }
  }
  EXPECT_EQ(load_npy_bytes(header("|u1", "()") + "\5").shape(), Shape());
  EXPECT_EQ(load_npy_bytes(header("<f8", "(3, 0)")).shape(), Shape({3, 0}));
}

TEST(NpyTest, ReadsFortranOrder) {
  const Tensor array = load_npy_bytes(
      npy_file(1, "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3)}",
               "\1\4\2\5\3\6"));
  EXPECT_EQ(array.shape(), Shape({2, 3}));
  EXPECT_EQ(array.to_vector<int>(), std::vector({1, 2, 3, 4, 5, 6}));
}

TEST(NpyTest, ReadsEachTypeInEitherByteOrder) {
  const auto expect = [](const char* type, const std::string& data, DType dtype,
                         const std::vector<double>& values) {
    const Tensor array = load_npy_bytes(pair_of(type, data));
    EXPECT_EQ(array.dtype(), dtype) << type;
    EXPECT_EQ(array.to_vector<double>(), values) << type;
  };
  expect("|b1", "\0\2"s, DType::kBool, {0, 1});
  expect("|i1", "\x80\1", DType::kInt8, {-128, 1});
  expect(">u2", "\xff\xfe\1\0"s, DType::kInt32, {65534, 256});
  expect("<i2", "\xfe\xff\1\0"s, DType::kInt16, {-2, 1});
  expect("<u4", "\0\0\0\x80\1\0\0\0"s, DType::kInt64, {0x1p31, 1});
  expect(">u8", "\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\3"s, DType::kInt64,
         {0x1p40, 3});
  expect("<f2", "\0\x3e\1\0"s, DType::kFloat16, {1.5, 0x1p-24});
  expect(">f4", "\x3f\xc0\0\0\xc1\x20\0\0"s, DType::kFloat32, {1.5, -10});
  EXPECT_EQ(saved(load_npy_bytes(pair_of(">f2", "\x3e\0\0\1"s))),
            header("<f2", "(2,)") + "\0\x3e\1\0"s);
}

TEST(NpyTest, NamesWhatItRefuses) {
  const auto expect = [](const std::string& bytes, const char* cause) {
    EXPECT_THAT([&] { load_npy_bytes(bytes); },
                throws_with("array.npy", cause));
  };
  const std::string good = pair_of("|u1", "ab");
  for (size_t size = 1; size < good.size(); ++size) {
    expect(good.substr(0, size), "is cut off");
  }
  expect(good + "c", "trailing data");
  expect(pair_of("|O", "\x80\4"), "pickled Python objects");
  expect(pair_of("<c8", ""), "the type '<c8'");
  expect(pair_of("<u8", std::string(16, '\xff')), "beyond int64");
  expect(npy_file(4, "", ""), "version 4");
  expect(npy_file(1, "{'descr': [('a', '<f4')]}", ""), "named fields");
  expect(npy_file(1, "{'descr': '<f4', 'shape': ()}", ""), "lacks");
  expect(npy_file(1, "{'shape': (), 'shape': ()}", ""), "repeated key 'shape'");
  expect(header("<f4", "(-1,)"), "expected a size");
  expect(header("<f4", "(99999999999999999999,)"), "expected a size");
  expect(header("<f4", "(1000000000,)"),
         "promises 4000000000 bytes, but only 0");
  expect(header("<f4", "(4294967296, 4294967296)"), "over the limit");
  expect(header("<f4", "(1,1,1,1,1,1,1,1,1,1,1)"), "11 dimensions");
  expect("\x93NUMPY\2\0\xff\xff\xff\xff"s, "over the limit");
  expect("PK\3\4", ".npz");
  expect("", "is empty");
  EXPECT_THAT([] { saved(ones({1}, {DType::kBFloat16})); },
              throws_with("no bfloat16"));
  EXPECT_THAT([] { saved(ones({1}).expand({5'000'000'000})); },
              throws_with("over 16 GiB"));
}

}  // namespace
}  // namespace tandem::test
