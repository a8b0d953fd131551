#include "tests/ops/expect.h"

namespace tandem::test {
namespace {

class DefaultDType : public testing::Test {
 protected:
  ~DefaultDType() override { set_default_dtype(DType::kFloat32); }
};

TEST_F(DefaultDType, DecidesWhatHasNoOtherType) {
  for (const DType dtype :
       {DType::kFloat32, DType::kFloat64, DType::kBFloat16}) {
    set_default_dtype(dtype);
    EXPECT_EQ(get_default_dtype(), dtype);
    for (const Tensor& x :
         {zeros({2}), randn({2}), full({2}, 1.5), tensor({1, 2}), tensor(0.5),
          arange(2.0), linspace(0, 1, 2), eye(2), hann_window(2), arange(2) / 2,
          arange(2) * 0.5, arange(2).exp(), arange(2).erfinv(),
          arange(2).logsumexp(0), nn::Linear(2, 2).weight}) {
      EXPECT_EQ(x.dtype(), dtype);
    }
    EXPECT_EQ((ones({2}, {DType::kFloat32}) * 0.5).dtype(), DType::kFloat32);
    EXPECT_EQ(full({2}, 1).dtype(), DType::kInt64);
  }
}

TEST_F(DefaultDType, IsFollowedByACompiledFunction) {
  const auto third = compile([](const Tensor& x) { return x / 3; });
  for (int call = 0; call < 6; ++call) {
    const bool is_double = call % 3 == 2;
    set_default_dtype(is_double ? DType::kFloat64 : DType::kFloat32);
    EXPECT_TRUE(holds(third(arange(2)), {0, is_double ? 1.0 / 3 : 1.0F / 3}));
  }
}

TEST_F(DefaultDType, IsFollowedByASplicedBackward) {
  const auto slope = compile([](const Tensor& x) {
    const Tensor y = custom_function(
        "third", {x}, [&](FunctionContext&) { return x / 3; },
        [](const FunctionContext& context) -> TensorList {
          return {context.grad() * (full({1}, 1) / 3)};
        },
        {.pure = true});
    return grad({y.sum()}, {x})[0];
  });
  const Tensor x = ones({1}, {.dtype = DType::kFloat64, .requires_grad = true});
  for (int call = 0; call < 8; ++call) {
    const bool is_double = call >= 4;
    set_default_dtype(is_double ? DType::kFloat64 : DType::kFloat32);
    EXPECT_TRUE(holds(slope(x), {is_double ? 1.0 / 3 : 1.0F / 3}));
  }
}

TEST_F(DefaultDType, DoesNotMakeLargeIntegersInfinite) {
  set_default_dtype(DType::kFloat16);
  EXPECT_TRUE(holds(full({1}, 70000).isfinite(), {1}));
  EXPECT_TRUE(
      fails_with("float16, which cannot hold 2049", [] { tensor({2049, 1}); }));
}

TEST_F(DefaultDType, MustBeFloatingPoint) {
  EXPECT_TRUE(fails_with("needs a floating-point type, not int64",
                         [] { set_default_dtype(DType::kInt64); }));
}

}  // namespace
}  // namespace tandem::test
