// What load_weights finds in a pickle. tests/pytorch/files has the files that
// PyTorch and NumPy themselves write.
#include <gtest/gtest.h>

#include <cmath>

#include "nn/io/test_files.h"
#include "nn/io/test_warnings.h"
#include "nn/io/weights.h"
#include "nn/io/weights/example_pickles.h"
#include "nn/io/weights/test_pickles.h"

namespace tandem::test {
namespace {

using std::string_literals::operator""s;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

// NOLINTNEXTLINE(google-build-using-namespace)
using namespace pickled;

StateDict load_bytes(const std::string& object,
                     const std::string& data = kSix) {
  return loaded(torch_zip(object, data));
}

std::vector<double> values(const StateDict& state, const std::string& key) {
  return state.at(key).to_vector<double>();
}

TEST(PickledObjectsTest, NumPyArraysAndScalars) {
  const std::string latin1 =  // The bytes 1, 0, 255 and 255.
      call("_codecs\nencode", {text("\1\0\xc3\xbf\xc3\xbf"s), text("latin1")});
  const StateDict state = load_bytes(dict(
      {{"protocol 2", numpy_array(numpy_dtype("i2"), {2}, latin1)},
       {"big", numpy_array(numpy_dtype("i2", ">"), {1}, bytes("\1\2"))},
       {"fortran", numpy_array(numpy_dtype("u1"), {2, 3}, bytes(kSix), true)},
       {"permuted", call("numpy._core.numeric\n_frombuffer",
                         {bytes(kSix), numpy_dtype("u1"), integers({3, 1, 2}),
                          text("K"), integers({2, 0, 1})})},
       {"scalar", call("numpy.core.multiarray\nscalar",
                       {numpy_dtype("f4"), bytes("\0\0\xc0\x3f"s)})},
       {"objects", numpy_array(numpy_dtype("O8"), {2}, tuple({"N", six()}))}}));
  EXPECT_EQ(state.size(), 6);
  EXPECT_THAT(values(state, "protocol 2"), ElementsAre(1, -1));
  EXPECT_THAT(values(state, "big"), ElementsAre(258));
  EXPECT_THAT(values(state, "fortran"), ElementsAre(0, 2, 4, 1, 3, 5));
  EXPECT_THAT(values(state, "permuted"), ElementsAre(0, 2, 4, 1, 3, 5));
  EXPECT_EQ(state.at("permuted").shape(), Shape({2, 3, 1}));
  EXPECT_EQ(state.at("scalar").item<float>(), 1.5);
  EXPECT_EQ(state.at("objects.1").numel(), 6);
  EXPECT_THAT(
      [] { load_bytes(numpy_array(numpy_dtype("f4"), {2}, bytes("abc"))); },
      throws_with("malformed NumPy array"));
}

TEST(PickledObjectsTest, AModuleHasTheKeysOfItsStateDict) {
  const std::string layer = object(
      "torch.nn\nLSTM",
      dict({{"_parameters", dict({{"weight", six() + "q\1"}, {"bias", "N"}})},
            {"_buffers", dict({{"mean", six()}})},
            {"_modules", "}"},
            {"_flat_weights", tuple({"h\1"})},
            {"stride", six()}}));
  const std::string model = object(
      "models\nNet",
      dict({{"_parameters", "}"},
            {"_modules", dict({{"a", layer + "q\2"}, {"tied", "h\2"}})}}));
  EXPECT_THAT(load_bytes(dict({{"model", model}})),
              ElementsAre(Key("model.a.mean"), Key("model.a.stride"),
                          Key("model.a.weight"), Key("model.tied.mean"),
                          Key("model.tied.weight")));
}

TEST(PickledObjectsTest, AnyObjectMayHoldATensor) {
  const StateDict state = load_bytes(
      dict({{"named", "cm\nPoint\n" + tuple({"N", six()}) + "\x81"},
            {"plain", object("m\nConfig", dict({{"mean", six()}}))},
            {"slots", object("m\nSlots", tuple({"N", dict({{"x", six()}})}))},
            {"state", object("m\nState", six())},
            {"set 2", call("__builtin__\nset", {tuple({six()})})},
            {"set 4", "\x8f(" + six() + "\x90"},
            {"queue", call("collections\ndeque", {}) + six() + "a"},
            {"as key", "}" + six() + "Ns"}}));
  EXPECT_THAT(state, ElementsAre(Key("?0"), Key("named.1"), Key("plain.mean"),
                                 Key("queue.0"), Key("set 2.0"), Key("set 4.0"),
                                 Key("slots.x"), Key("state")));
}

TEST(PickledObjectsTest, ObjectsThatAllReferToEachOtherAreListedOnce) {
  constexpr int kCount = 100;
  std::string all, states;
  for (int i = 0; i < kCount; ++i) {
    all += "h" + std::string(1, static_cast<char>(i));
  }
  std::string made;
  for (int i = 0; i < kCount; ++i) {
    const std::string index(1, static_cast<char>(i));
    made += call("m\nNode", {}) + "q" + index + "0";
    states +=
        "h" + index + dict({{"w", six()}, {"peers", tuple({all})}}) + "b0";
  }
  const StateDict state = load_bytes(made + states + "h\0"s);
  EXPECT_EQ(state.size(), kCount);
  EXPECT_TRUE(state.contains("w") && state.contains("peers.99.w"));
}

TEST(PickledObjectsTest, AScriptArchiveGivesItsWeightsAndConstants) {
  const std::string model = object(
      "__torch__\nNet",
      dict({{"training", "\x88"},
            {"fc", object("__torch__.torch.nn\nLinear",
                          dict({{"bias", six() + "q\1"},
                                {"flat", call("torch.jit._pickle\nbuild_list",
                                              {tuple({"h\1"})})}}))}}));
  const StateDict state =
      loaded(zip_file({{"m/data.pkl", model + "."},
                       {"m/data/0", kSix},
                       {"m/constants.pkl", tuple({six({1})}) + "."},
                       {"m/constants/0", "abcdef"}}));
  ASSERT_THAT(state, ElementsAre(Key("CONSTANTS.0"), Key("fc.bias")));
  EXPECT_THAT(values(state, "CONSTANTS.0"), ElementsAre('a'));
}

TEST(PickledObjectsTest, OnlyTheStateOfTrainingGivesItsNumbers) {
  const std::string half = "G\x3f\xe0\0\0\0\0\0\0"s;
  const std::string group =
      dict({{"lr", half}, {"amsgrad", "\x88"}, {"params", integers({3})}});
  const StateDict state = load_bytes(dict(
      {{"w", six()},
       {"last_epoch", integer(7)},
       {"words", dict({{"cat", integer(0)}})},
       {"o", dict({{"state", "}K\0"s + dict({{"step", integer(9)}}) + "s"},
                   {"param_groups", tuple({group})}})},
       {"s", dict({{"last_epoch", integer(-1)}, {"base_lrs", tuple({half})}})},
       {"x", dict({{"scale", half}, {"_growth_tracker", integer(1)}})}}));
  EXPECT_EQ(state.size(), 9);
  const auto expect = [&](const char* key, DType dtype, double value) {
    EXPECT_EQ(state.at(key).dtype(), dtype) << key;
    EXPECT_EQ(state.at(key).dim(), 0) << key;
    EXPECT_EQ(state.at(key).item<double>(), value) << key;
  };
  expect("o.param_groups.0.lr", DType::kFloat64, 0.5);
  expect("o.param_groups.0.amsgrad", DType::kBool, 1);
  expect("o.param_groups.0.params.0", DType::kInt64, 3);
  expect("o.state.0.step", DType::kInt64, 9);
  expect("s.last_epoch", DType::kInt64, -1);
  expect("s.base_lrs.0", DType::kFloat64, 0.5);
  expect("x.scale", DType::kFloat64, 0.5);
}

std::string sparse(const std::string& layout, std::vector<std::string> data,
                   const std::vector<int>& shape) {
  data.push_back(call("torch\nSize", {integers(shape)}));
  return call("torch._utils\n_rebuild_sparse_tensor",
              {call("torch.serialization\n_get_layout",
                    {text("torch.sparse_" + layout)}),
               tuple(data)});
}

TEST(PickledObjectsTest, SparseAndQuantizedTensorsBecomeDense) {
  const std::string three_four = six({2}, {1}, 3);
  const std::vector<std::string> compressed{six({3}), six({2}, {1}, 1),
                                            three_four};
  const StateDict state = load_bytes(dict(
      {{"coo", sparse("coo", {six({2, 2}, {1, 0}), three_four}, {2, 2})},
       {"csr", sparse("csr", compressed, {2, 3})},
       {"csc", sparse("csc", compressed, {3, 2})},
       {"quantized",
        call("torch._utils\n_rebuild_qtensor",
             {storage("QUInt8", 6), integer(0), integers({2}), integers({5}),
              tuple({"N", "G\x3f\xe0\0\0\0\0\0\0"s, integer(2)})})}}));
  EXPECT_EQ(state.size(), 4);
  EXPECT_THAT(values(state, "coo"), ElementsAre(0, 7, 0, 0));
  EXPECT_THAT(values(state, "csr"), ElementsAre(0, 3, 0, 0, 0, 4));
  EXPECT_THAT(values(state, "csc"), ElementsAre(0, 0, 3, 0, 0, 4));
  EXPECT_THAT(values(state, "quantized"), ElementsAre(-1, 1.5));
  EXPECT_THAT([&] { load_bytes(sparse("csr", compressed, {2, 2})); },
              throws_with("weights.bin", "do not fit together"));
}

TEST(PickledObjectsTest, AnOddEntryIsNamedAndDoesNotCostTheFile) {
  const std::string pair = "\0\0\x80\x3f\0\0\0\x40"s;  // 1 and 2.
  const std::string object = dict(
      {{"w", six()},
       {"complex", view(storage("ComplexFloat", 1, "1"), 0, {1}, {1})},
       {"huge", sparse("coo", {six({2, 1}, {1, 1}), six({1})}, {99999, 9999})},
       {"meta", call("torch._utils\n_rebuild_meta_tensor_no_storage", {})},
       {"names", numpy_array(numpy_dtype("S1"), {1}, bytes("a"))},
       {"seed", numpy_array(numpy_dtype("u8"), {}, bytes("1234567\xff"))}});
  StateDict state;
  EXPECT_THAT(
      warnings_of([&] {
        state = loaded(zip_file({{"m/data.pkl", object + "."},
                                 {"m/data/0", kSix},
                                 {"m/data/1", pair}}));
      }),
      AllOf(HasSubstr("weights.bin"), HasSubstr("\"complex\" is complex"),
            HasSubstr("\"huge\" is sparse"),
            HasSubstr("\"meta\" has no values"),
            HasSubstr("\"names\" has the type \"S1\", and is left out"),
            HasSubstr("beyond int64, and is left out")));
  ASSERT_THAT(state, ElementsAre(Key("complex"), Key("huge.indices"),
                                 Key("huge.values"), Key("w")));
  EXPECT_EQ(state.at("complex").shape(), Shape({1, 2}));
  EXPECT_THAT(values(state, "complex"), ElementsAre(1, 2));
}

// The values are from the tables of the OCP and of ONNX.
TEST(PickledObjectsTest, EightBitFloatsAreWidened) {
  const std::string data = "\x01\x38\x7c\x7f\x80\xfb";
  const auto expect = [&](const std::string& name, const std::string& code,
                          const std::vector<double>& expected) {
    const std::string pickled =
        call("torch._utils\n_rebuild_tensor_v3",
             {storage("Untyped", 6), integer(0), integers({6}), integers({1}),
              "\x89", "}", "ctorch\nfloat8_" + name + "\n"});
    for (const StateDict& state :
         {load_bytes(dict({{"w", pickled}}), data),
          loaded(safetensors_file(R"({"w":{"dtype":"F8_)" + code +
                                      R"(","shape":[6],"data_offsets":[0,6]}})",
                                  data))}) {
      EXPECT_THAT(values(state, "w"),
                  testing::Pointwise(testing::NanSensitiveDoubleEq(), expected))
          << name;
    }
  };
  expect("e4m3fn", "E4M3", {0x1p-9, 1, 384, NAN, 0, -352});
  expect("e4m3fnuz", "E4M3FNUZ", {0x1p-10, 0.5, 192, 240, NAN, -176});
  expect("e5m2", "E5M2", {0x1p-16, 0.5, INFINITY, NAN, 0, -57344});
  expect("e5m2fnuz", "E5M2FNUZ", {0x1p-17, 0.25, 32768, 57344, NAN, -28672});
  expect("e8m0fnu", "E8M0", {0x1p-126, 0x1p-71, 0.125, 1, 2, 0x1p124});
}

TEST(PickledObjectsTest, TheLimitsGrowWithTheFile) {
  std::string words = "}(";
  for (int i = 0; i < 2'200'000; ++i) {
    words += text(std::to_string(i)) + integer(i);
  }
  EXPECT_THAT(load_bytes(tuple({words + "u", six()})), ElementsAre(Key("1")));
}

}  // namespace
}  // namespace tandem::test
