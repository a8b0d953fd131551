// int8 and int16, with the values that PyTorch gives.
#include <sstream>

#include "nn/io/dlpack.h"
#include "tests/ops/expect.h"

namespace tandem::test {
namespace {

Tensor chars(const std::vector<int8_t>& values) { return tensor(values); }
Tensor shorts(const std::vector<int16_t>& values) { return tensor(values); }

TEST(SmallIntegers, Wrap) {
  EXPECT_TRUE(holds(chars({127, -128}) + 1, {-128, -127}));
  EXPECT_TRUE(holds(chars({100, -100}) * 3, {44, -44}));
  EXPECT_TRUE(holds(chars({-128, -3}).abs(), {-128, 3}));
  EXPECT_TRUE(
      holds(chars({-128, -7}).floor_divide(chars({-1, 2})), {-128, -4}));
  EXPECT_TRUE(holds(chars({-7, 7}) % 3, {2, 1}));
  EXPECT_TRUE(holds(chars({3, -2}).pow(5), {-13, -32}));
  EXPECT_TRUE(holds(shorts({32767, 300}) * shorts({2, 300}), {-2, 24464}));
  EXPECT_TRUE(holds(tensor({200.9, -1.9}).to(DType::kInt8), {-56, -1}));
}

TEST(SmallIntegers, MeetUInt8InInt16) {
  const Tensor sum = chars({-128, 127}) + full({2}, 255, {DType::kUInt8});
  EXPECT_EQ(sum.dtype(), DType::kInt16);
  EXPECT_TRUE(holds(sum, {127, 382}));
  EXPECT_TRUE(holds(chars({-1}) < full({1}, 255, {DType::kUInt8}), {1}));
  EXPECT_EQ((chars({1}) + tensor(1)).dtype(), DType::kInt8);
}

TEST(SmallIntegers, ReduceAndSort) {
  const Tensor sum = full({1000}, -100, {DType::kInt8}).sum();
  EXPECT_EQ(sum.dtype(), DType::kInt64);
  EXPECT_TRUE(holds(sum, {-100000}));
  const Tensor x = shorts({-5, 30000, -32768, 30000});
  EXPECT_TRUE(holds(x.cumsum(0), {-5, 29995, -2773, 27227}));
  EXPECT_TRUE(holds(x.amin(), {-32768}));
  EXPECT_TRUE(holds(x.argmax(), {1}));
  EXPECT_TRUE(holds(x.sort().values, {-32768, -5, 30000, 30000}));
  EXPECT_TRUE(holds(matmul(chars({100, 2}), chars({2, -1})), {-58}));
}

// int16 is as wide as the half types, and must not be taken for one.
TEST(SmallIntegers, WrapBetweenFusedOps) {
  const auto step = compile([](const Tensor& x) {
    return ((x * 200).to(DType::kFloat16) + x.to(DType::kInt8))
        .to(DType::kInt32);
  });
  for (int call = 0; call < 3; ++call) {
    EXPECT_TRUE(holds(step(shorts({-3, 328})), {-603, 136}));
  }
}

TEST(SmallIntegers, ArePrintedAsNumbers) {
  std::ostringstream text;
  text << chars({65, -1});
  EXPECT_EQ(text.str(), "[65, -1] (int8 [2])");
}

TEST(SmallIntegers, KeepTheirTypesInFilesAndThroughDLPack) {
  const std::string path = testing::TempDir() + "/small.npy";
  for (const Tensor& x : {chars({-128, 127}), shorts({-128, 127})}) {
    save_npy(x, path);
    for (const Tensor& back : {load_npy(path), from_dlpack(to_dlpack(x))}) {
      EXPECT_EQ(back.dtype(), x.dtype());
      EXPECT_TRUE(holds(back, {-128, 127}));
    }
  }
}

}  // namespace
}  // namespace tandem::test
