#include "nn/io/safetensors.h"

#include <string>

#include "autograd/factories.h"
#include "nn/io/test_files.h"

namespace tandem::test {
namespace {

using std::string_literals::operator""s;
using testing::ElementsAre;

class SafetensorsTest : public testing::Test {
 protected:
  StateDict load(const std::string& bytes) const {
    write_file(path_, bytes);
    return load_safetensors(path_);
  }

  void expect_refused(const std::string& bytes, const char* cause) const {
    EXPECT_THAT([&] { load(bytes); }, throws_with(path_, cause));
  }

  // A file whose tensors "a", "b"... have these fields.
  static std::string file_of(const std::vector<std::string>& tensors,
                             const std::string& data = "") {
    std::string json;
    for (size_t i = 0; i < tensors.size(); ++i) {
      json += (i == 0 ? "{\""s : ",\""s) + static_cast<char>('a' + i) + "\":{" +
              tensors[i] + "}";
    }
    return safetensors_file(json + "}", data);
  }

  static std::string fields(const std::string& dtype, const std::string& shape,
                            const std::string& offsets) {
    return R"("dtype":")" + dtype + R"(","shape":[)" + shape +
           R"(],"data_offsets":[)" + offsets + "]";
  }

  const std::string folder_ = new_folder();
  const std::string path_ = folder_ + "/model.safetensors";
};

TEST_F(SafetensorsTest, ReadsMixedTypesInAnyOrderAndAlignment) {
  const StateDict state = load(file_of(
      {fields("F32", "", "7,11"), fields("BOOL", "1", "0,1"),
       fields("BF16", "1,2", "3,7"), fields("F16", "1", "1,3"),
       fields("F64", "2,0", "3,3"), fields("I64", "1", "11,19")},
      "\1\0\xc0\xc0\x3f\x80\xff\0\0\x20\x41\xfe\xff\xff\xff\xff\xff\xff\xff"s));
  const auto expect = [&](const char* name, DType dtype, const Shape& shape,
                          const std::vector<double>& values) {
    EXPECT_EQ(state.at(name).dtype(), dtype);
    EXPECT_EQ(state.at(name).shape(), shape);
    EXPECT_EQ(state.at(name).to_vector<double>(), values);
  };
  expect("a", DType::kFloat32, {}, {10});
  expect("b", DType::kBool, {1}, {1});
  expect("c", DType::kBFloat16, {1, 2}, {1.5, -INFINITY});
  expect("d", DType::kFloat16, {1}, {-2});
  expect("e", DType::kFloat64, {2, 0}, {});
  expect("f", DType::kInt64, {1}, {-2});
}

TEST_F(SafetensorsTest, ReadsEveryFormOfMetadataAndPadding) {
  for (const char* json : {"{}", "{}     ", R"({"__metadata__":{}})",
                           R"({"__metadata__":null})"}) {
    EXPECT_TRUE(load(safetensors_file(json, "")).empty());
    EXPECT_TRUE(load_safetensors_metadata(path_).empty());
  }
  // The length's first bytes are gzip's signature.
  EXPECT_TRUE(
      load(safetensors_file("{}" + std::string(0x8b1f - 2, ' '), "")).empty());
}

TEST_F(SafetensorsTest, WritesRowMajorAlignedData) {
  save_safetensors(
      {{"b", tensor({1, 2, 3, 4}, {2, 2}, {DType::kUInt8}).transpose(0, 1)},
       {"h", full({}, 1.5, {DType::kBFloat16})}},
      path_, {{"note", "\"é\"\n"}});
  EXPECT_EQ(read_file(path_),
            safetensors_file(
                R"({"__metadata__":{"format":"pt","note":"\"é\"\n"},)"
                R"("b":{"data_offsets":[2,6],"dtype":"U8","shape":[2,2]},)"
                R"("h":{"data_offsets":[0,2],"dtype":"BF16","shape":[]}}   )",
                "\xc0\x3f\1\3\2\4"));
  EXPECT_EQ(load_safetensors_metadata(path_).at("note"), "\"é\"\n");
}

TEST_F(SafetensorsTest, ReadsALargeTensorInPieces) {
  const Tensor large = randn({1031, 1201}, {DType::kBFloat16});
  save_safetensors({{"a", large}, {"b", arange(3)}}, path_);
  EXPECT_TRUE((load_safetensors(path_).at("a") == large).all().item<bool>());
}

TEST_F(SafetensorsTest, RefusesToWriteWhatCannotBeRead) {
  EXPECT_THAT([&] { save_safetensors({{"w", Tensor()}}, path_); },
              throws_with(path_, "\"w\" is undefined"));
  EXPECT_THAT([&] { save_safetensors({{"__metadata__", ones({})}}, path_); },
              throws_with("reserved"));
  EXPECT_THAT([&] { save_safetensors({{"\xff", ones({})}}, path_); },
              throws_with("UTF-8"));
  EXPECT_THAT(names_in(folder_), ElementsAre());
}

TEST_F(SafetensorsTest, RefusesAFileCutAtAnyByte) {
  const std::string good = file_of({fields("U8", "2", "0,2")}, "xy");
  for (size_t size = 1; size < good.size(); ++size) {
    expect_refused(good.substr(0, size), "is cut off");
  }
  expect_refused(good + "z", "trailing data");
}

TEST_F(SafetensorsTest, RefusesAHeaderThatBreaksTheRules) {
  const std::string byte = fields("U8", "1", "0,1");
  expect_refused(file_of({byte, byte}, "x"), "has an overlap");
  expect_refused(file_of({fields("U8", "1", "1,2")}, "xy"), "has a gap");
  expect_refused(file_of({fields("F32", "1", "0,1")}, "x"),
                 "F32 [1] takes 4 bytes");
  expect_refused(file_of({fields("U8", "1", "1,0")}, "x"),
                 "data_offsets [1,0]");
  expect_refused(file_of({fields("U8", "-1", "0,1")}, "x"),
                 "has no shape for \"a\"");
  expect_refused(file_of({fields("U8", "1.5", "0,1")}, "x"), "has no shape");
  expect_refused(file_of({fields("F7", "1", "0,1")}, "x"), "the type \"F7\"");
  expect_refused(file_of({""}), "has no dtype");
  expect_refused(file_of({byte + "},\"a\":{" + byte}, "x"),
                 "duplicate key \"a\"");
  expect_refused(safetensors_file(R"({"a":1})", ""), "has no dtype");
  expect_refused(safetensors_file(R"({"a":)", ""), "not valid JSON");
  expect_refused(safetensors_file(" []", ""), "not a JSON object");
  expect_refused(safetensors_file(R"({"__metadata__":{"a":1}})", ""),
                 "not a map of strings");
}

TEST_F(SafetensorsTest, DoesNotTrustTheHeader) {
  expect_refused("\xff\xff\xff\x7f\0\0\0\0{}"s, "over the limit of 100000000");
  expect_refused("\0\0\0\4\0\0\0\0{}"s, "is cut off");
  expect_refused(file_of({fields("U8", "10000000000", "0,10000000000")}),
                 "promises 10000000000 bytes, but only 0");
  expect_refused(file_of({fields("F64", "4294967296,4294967296", "0,0")}),
                 "over the limit");
  expect_refused(file_of({fields("U8", "1,1,1,1,1,1,1,1,1,1,1", "0,1")}, "x"),
                 "11 dimensions");
  expect_refused(safetensors_file("{\"a\":" + std::string(100'000, '['), ""),
                 "nested too deeply");
}

TEST_F(SafetensorsTest, SaysWhatAWrongFileIs) {
  expect_refused("PK\3\4\0\0\x08\x08\0\0archive/data.pkl"s, "torch.save");
  expect_refused("\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20", "Python pickle");
  expect_refused("version https://git-lfs.github.com/spec/v1\n",
                 "Git LFS pointer");
  expect_refused("<!DOCTYPE html>", "HTML");
  expect_refused(gzip(file_of({""})), "is gzipped");
  expect_refused(npy_file(1, "{}", ""), ".npy");
  expect_refused("", "is empty");
}

}  // namespace
}  // namespace tandem::test
