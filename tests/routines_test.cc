// What any routine may do, shown on kExtremum: several outputs, attributes, a
// joint gradient rule, and a composite for where a back end declines.
#include "autograd/ops/nn/routines.h"

#include <cmath>

#include "autograd/ops/primitives.h"
#include "autograd/tape/tensor_impl.h"
#include "gmock/gmock.h"
#include "nn/io/test_files.h"
#include "tandem.h"
#include "tensor/core/apply.h"
#include "tensor/ops/ops.h"

namespace tandem::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// The same values, with each row's next to each other or not.
Tensor laid_out(const Tensor& rows, bool adjacent) {
  return adjacent ? rows : rows.transpose(0, 1).contiguous().transpose(0, 1);
}

// The CPU declines integers that are not adjacent.
TEST(Routines, TheCompositeRunsOnlyWhereTheBackEndDeclines) {
  for (bool adjacent : {true, false}) {
    auto peaks = compile([](const Tensor& x) { return x.max(1); });
    const Extrema found = peaks(laid_out(
        tensor({1, 7, 7, 9, 2, 3}, {2, 3}).to(DType::kInt64), adjacent));
    EXPECT_THAT(found.values.to_vector<float>(), ElementsAre(7, 9));
    EXPECT_THAT(found.indices.to_vector<int64_t>(), ElementsAre(1, 0));
    if (adjacent) {
      EXPECT_EQ(peaks.stats().kernel_launches, 1);
    } else {
      EXPECT_THAT(peaks.explain(), Not(HasSubstr("extremum")));
    }
  }
}

// Where a plain loop finds the first NaN, or else the first best value.
int64_t first_best(std::span<const double> row, bool smallest) {
  const auto nan =
      std::ranges::find_if(row, [](double x) { return std::isnan(x); });
  return (nan != row.end() ? nan
          : smallest       ? std::ranges::min_element(row)
                           : std::ranges::max_element(row)) -
         row.begin();
}

TEST(Routines, BothWaysFindTheFirstOfTiesAndOfNans) {
  constexpr int64_t kRows = 4000, kSize = 9;
  manual_seed(0);
  const Tensor draws = randint(-3, 4, {kRows, kSize});
  const Tensor floats =
      where(rand({kRows, kSize}) < 0.05, NAN, draws / (draws.abs() != 3));
  for (const Tensor& x :
       {floats, floats.to(DType::kFloat64), draws, draws.to(DType::kUInt8),
        draws.to(DType::kInt32), draws > 2}) {
    const std::vector<double> all = x.to_vector<double>();
    for (int way = 0; way < 4; ++way) {
      const bool smallest = way % 2 == 1;
      const Tensor input = laid_out(x, way < 2);
      const Extrema found = smallest ? input.min(1) : input.max(1);
      const auto indices = found.indices.to_vector<int64_t>();
      const auto values = found.values.to_vector<double>();
      for (int64_t n = 0; n < kRows; ++n) {
        const auto row = std::span(all).subspan(n * kSize, kSize);
        ASSERT_EQ(indices[n], first_best(row, smallest))
            << x.dtype() << ", way " << way << ", row " << n;
        ASSERT_THAT(values[n], testing::NanSensitiveDoubleEq(row[indices[n]]));
      }
    }
  }
}

TEST(Routines, AJointRuleGivesGradientsOfEveryOrder) {
  const auto slopes = [](const Tensor& x) {
    const Extrema found = x.min(1);
    EXPECT_FALSE(found.indices.requires_grad());
    const Tensor first =
        grad({found.values.square().sum()}, {x}, {.create_graph = true})[0];
    return stack({first, grad({first.sum()}, {x})[0]});
  };
  const Tensor x = tensor({5, 3, 4, 6}, {2, 2}, {.requires_grad = true});
  for (const Tensor& result : {slopes(x), compile(slopes)(x)}) {
    EXPECT_THAT(result.to_vector<float>(), ElementsAre(0, 6, 8, 0, 0, 2, 2, 0));
  }
}

// Only the gradient of the routine is transposed, and the CPU never declines
// it.
TEST(Routines, ATransposedResamplingIsTheSameAsItsComposite) {
  manual_seed(0);
  const Tensor g = randn({2, 7, 4, 3});
  for (int64_t mode = 0; mode < 7; ++mode) {
    const bool pads = mode < 4;
    const ResampleAttributes attributes{.mode = static_cast<Resampling>(mode),
                                        .height = {4, 7, pads ? 2 : 0, 4.0 / 7},
                                        .width = {5, 4, pads ? -2 : 0, 5.0 / 4},
                                        .transposed = 1};
    const Tensor error =
        resample_planes("resample", g, attributes) -
        resample_planes("resample", g.to(DType::kFloat64), attributes);
    EXPECT_LT(error.abs().max().item<double>(), 1e-5) << "mode " << mode;
  }
}

TEST(Routines, AnImageIsPaddedOrEnlargedInOnePassThatKeepsItsLayout) {
  const Tensor x = rand({2, 5, 6, 3}).permute({0, 3, 1, 2});
  auto resize = compile([](const Tensor& image) {
    return nn::interpolate(
        nn::pad(image, {1, 2, 2, 1}, {nn::PadMode::kReflect}),
        {.scale_factor = 2, .mode = nn::InterpolateMode::kBilinear});
  });
  EXPECT_EQ(resize(x).strides()[1], 1);
  EXPECT_EQ(resize.stats().kernel_launches, 2);
}

// kMatmul stands in for a routine whose joint rule was left out.
TEST(Routines, WithoutARuleTheCompositeGivesTheGradient) {
  const Tensor a = tensor({2}, {1, 1, 1}, {.requires_grad = true});
  const Tensor b = tensor({3}, {1, 1, 1});
  int composites = 0;
  const auto product = [&] {
    return run_routine("product", Op::kMatmul, {a, b},
                       {{{1, 1, 1}, DType::kFloat32}}, {}, [&] {
                         ++composites;
                         return TensorList{a * b};
                       })[0];
  };
  EXPECT_EQ(grad({product()}, {a})[0].item<float>(), 3);
  EXPECT_EQ(composites, 1);
  const NoGradGuard no_grad;
  EXPECT_EQ(product().item<float>(), 6);
  EXPECT_EQ(composites, 1);
}

TEST(Routines, OneThatIsDeclinedAndHasNoCompositeIsAnError) {
  const Tensor columns = ones({1, 2, 2}, {DType::kInt64});
  const auto find = [&] {
    const Operand input = array_of(columns);
    const std::vector<Array> outputs{
        Array::blank(row_major({1, 1, 2}), DType::kInt64, Device::cpu()),
        Array::blank(row_major({1, 1, 2}), DType::kInt64, Device::cpu())};
    apply({Op::kExtremum,
           DType::kInt64,
           {&input, 1},
           Outputs(outputs),
           Attributes::of(ExtremumAttributes{})});
    return wrap(outputs[0]);
  };
  const auto refusal = test::throws_with("extremum: not implemented", "cpu");
  EXPECT_THAT(find, refusal);
  EXPECT_THAT([&] { compile(find)(); }, refusal);
}

}  // namespace
}  // namespace tandem::internal
