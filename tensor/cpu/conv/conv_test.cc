// The choice of an algorithm, and the guard around Winograd's. The algorithms
// themselves are checked in tests/cpu/sweep_test.cc.
#include "tensor/cpu/conv/conv.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <random>
#include <set>
#include <vector>

#include "gtest/gtest.h"
#include "tests/cpu/convolution.h"

namespace tandem::internal::cpu {
namespace {

using test::ConvLayer;
using test::kConvOps;

// The three arrays that the ops relate, channels-last.
struct Data {
  std::vector<float> x, w, dy;
};

std::array<void*, 3> operands_of(Op op, Data& d, std::vector<float>& result) {
  return {(op == Op::kConv ? d.x : d.dy).data(),
          (op == Op::kConvWeightGrad ? d.x : d.w).data(), result.data()};
}

class Counted final : public Executable {
 public:
  Counted(std::unique_ptr<Executable> inner, int& runs)
      : inner_(std::move(inner)), runs_(runs) {}

  void run(std::span<void* const> operands) const override {
    ++runs_;
    inner_->run(operands);
  }

 private:
  std::unique_ptr<Executable> inner_;
  int& runs_;
};

// The result in double, and for each element the sum of its terms' magnitudes.
std::array<std::vector<double>, 2> by_definition(const ConvLayer& layer, Op op,
                                                 const Data& d) {
  const std::vector<float>& first = op == Op::kConv ? d.x : d.dy;
  const std::vector<float>& second = op == Op::kConvWeightGrad ? d.x : d.w;
  std::vector<double> a(first.begin(), first.end());
  std::vector<double> b(second.begin(), second.end());
  const std::vector<double> sums =
      test::convolve_by_definition(layer.spec(op), a, b);
  for (std::vector<double>* values : {&a, &b}) {
    std::ranges::for_each(*values, [](double& x) { x = std::abs(x); });
  }
  return {sums, test::convolve_by_definition(layer.spec(op), a, b)};
}

// Runs each op of both Winograds behind the guard, on random data after `edit`.
// A sum of zeros must be 0, only a sum that is not finite may be so, and the
// rest must be within `tolerance` of their terms' magnitude. Returns the ops
// that fell back on a direct sum.
std::set<Op> check_guard(
    const std::function<void(const ConvLayer&, Data&)>& edit,
    double tolerance = 2e-2) {
  std::set<Op> direct;
  for (const ConvLayer& layer :
       {ConvLayer{{2, 19, 22, 21}, 13, {3, 1, 1}},
        ConvLayer{{2, 10, 23, 22}, 20, {4, 2, 1}},
        ConvLayer{{1, 16, 20, 20}, 16, {3, 1, {4, 0}}}}) {
    std::mt19937 rng(0);
    const auto random = [&](const Shape& shape) {
      std::vector<float> values(numel(shape));
      std::ranges::generate(
          values, [&] { return std::normal_distribution<float>()(rng); });
      return values;
    };
    Data d{random(layer.input), random(layer.weight()), random(layer.output())};
    edit(layer, d);
    for (const Op op : kConvOps) {
      const ConvProblem problem(layer.spec(op));
      const auto [sums, sizes] = by_definition(layer, op, d);
      for (const auto prepare :
           {prepare_winograd_conv, prepare_winograd_3x3_conv}) {
        if (prepare != prepare_winograd_conv &&
            !fits_winograd_3x3(problem.sliding)) {
          continue;
        }
        int runs = 0;
        std::vector<float> result(sums.size(), 7);
        guard_winograd(
            problem, prepare(problem),
            std::make_unique<Counted>(prepare_direct_conv(problem), runs))
            ->run(operands_of(op, d, result));
        int wrong = 0;
        for (size_t i = 0; i < sums.size(); ++i) {
          const bool is_right =
              std::isnan(sums[i]) ? std::isnan(result[i])
              : std::isinf(sums[i])
                  ? result[i] == sums[i]
                  : std::abs(result[i] - sums[i]) <= tolerance * sizes[i];
          wrong += is_right ? 0 : 1;
        }
        EXPECT_EQ(wrong, 0) << info(op).name << " of " << layer.input;
        if (runs > 0) {
          direct.insert(op);
        }
      }
    }
  }
  return direct;
}

// Zeroes the values of `images` for which is_zero(row, column, channel).
void clear(std::vector<float>& images, const Shape& shape,
           const std::function<bool(int64_t, int64_t, int64_t)>& is_zero) {
  for (int64_t i = 0; i < std::ssize(images); ++i) {
    const int64_t pixel = i / shape[1];
    if (is_zero(pixel / shape[3] % shape[2], pixel % shape[3], i % shape[1])) {
      images[i] = 0;
    }
  }
}

using Ops = std::set<Op>;

TEST(WinogradGuard, KeepsWinogradForReluAndAChanceZero) {
  EXPECT_EQ(check_guard([](const ConvLayer&, Data& d) {
              for (float& value : d.x) {
                value = std::max(value, 0.0F);
              }
              for (float& value : d.dy) {
                value = value > 0.7F ? value : 0;
              }
              d.w[100] = 0;
            }),
            Ops());
}

TEST(WinogradGuard, KeepsWinogradAndGivesZeroInAHole) {
  EXPECT_EQ(check_guard([](const ConvLayer& layer, Data& d) {
              const auto in_hole = [](int64_t y, int64_t x, int64_t) {
                return y >= 3 && y < 10 && x >= 1 && x < 9;
              };
              clear(d.x, layer.input, in_hole);
              clear(d.dy, layer.output(), in_hole);
            }),
            Ops());
}

TEST(WinogradGuard, KeepsWinogradAndMendsTheGradientsOfRareChannels) {
  EXPECT_EQ(check_guard([](const ConvLayer& layer, Data& d) {
              clear(d.x, layer.input, [](int64_t y, int64_t, int64_t c) {
                return c == 5 && y > 0;
              });
              clear(d.dy, layer.output(), [](int64_t, int64_t x, int64_t c) {
                return c == 11 && x > 0;
              });
            }),
            Ops());
}

TEST(WinogradGuard, GivesNoWeightGradientWhereTheOperandsNeverMeet) {
  check_guard([](const ConvLayer& layer, Data& d) {
    const int64_t edge = 5 * layer.window.stride.width;
    clear(d.x, layer.input, [&](int64_t, int64_t x, int64_t) {
      return x >= edge - layer.window.padding.width;
    });
    clear(d.dy, layer.output(),
          [](int64_t, int64_t x, int64_t) { return x < 5; });
  });
}

TEST(WinogradGuard, SumsAMaskedFilterDirectly) {
  for (const int64_t masked_channels : {1, 100}) {
    EXPECT_EQ(check_guard([&](const ConvLayer& layer, Data& d) {
                clear(d.w, layer.weight(),
                      [&](int64_t y, int64_t x, int64_t c) {
                        return c < masked_channels && 3 * y + x >= 4;
                      });
              }),
              Ops({Op::kConv, Op::kConvInputGrad}));
  }
}

TEST(WinogradGuard, CountsExactly) {
  check_guard(
      [](const ConvLayer&, Data& d) {
        for (std::vector<float>* values : {&d.x, &d.w, &d.dy}) {
          for (float& value : *values) {
            value = std::ceil(std::abs(value)) / (values == &d.w ? 16 : 1);
          }
        }
      },
      /*tolerance=*/0);
}

TEST(WinogradGuard, KeepsAnOddValueInItsWindow) {
  for (const float odd : {NAN, INFINITY, -INFINITY, 3e37F}) {
    for (const auto array : {&Data::x, &Data::w, &Data::dy}) {
      check_guard([&](const ConvLayer&, Data& d) {
        (d.*array)[(d.*array).size() / 3] = odd;
      });
    }
  }
}

TEST(WinogradGuard, LetsNoLargeValueDrownItsNeighbours) {
  check_guard([](const ConvLayer&, Data& d) { d.x[d.x.size() / 3] = -1e9F; });
}

// A pixel in a corner is in few windows, so few results may show its NaN.
TEST(ConvAlgorithms, KeepANanInTheSumsThatItIsATermOf) {
  for (const int64_t padding : {0, 1}) {
    const Window window{3, 1, padding};
    for (const ConvLayer& layer :
         {ConvLayer{{2, 24, 14, 14}, 3, window},
          ConvLayer{{2, 3, 14, 14}, 24, window},
          ConvLayer{{2, 3, 20, 20}, 2, window},
          ConvLayer{{2, 16, 9, 9}, 24, {3, 2, padding}},
          ConvLayer{{2, 24, 9, 9}, 24, {3, 2, padding}},
          ConvLayer{{2, 24, 9, 9}, 24, {3, 1, padding, 1, 24}}}) {
      for (const size_t corner : {0, 1}) {
        Data d{std::vector<float>(numel(layer.input), 1),
               std::vector<float>(numel(layer.weight()), 1),
               std::vector<float>(numel(layer.output()), 1)};
        for (const Op op : kConvOps) {
          Data odd = d;
          std::vector<float>& images =
              op == Op::kConvInputGrad ? odd.dy : odd.x;
          images[corner * (images.size() - 1)] = NAN;
          const std::vector<double> sums = by_definition(layer, op, odd)[0];
          std::vector<float> result(sums.size(), 7);
          prepare_conv(layer.spec(op))->run(operands_of(op, odd, result));
          EXPECT_TRUE(std::ranges::equal(result, sums,
                                         [](float a, double b) {
                                           return std::isnan(b) ? std::isnan(a)
                                                                : a == b;
                                         }))
              << info(op).name << " of " << layer.input << " with padding "
              << padding;
        }
      }
    }
  }
}

TEST(ConvAlgorithms, AreChosenByShape) {
  using enum ConvAlgorithm;
  const auto choices = [](const ConvLayer& layer) {
    std::vector<ConvAlgorithm> chosen;
    chosen.reserve(kConvOps.size());
    for (Op op : kConvOps) {
      chosen.push_back(choose_algorithm(ConvProblem(layer.spec(op)), 2));
    }
    return chosen;
  };
  const Window halving{4, 2, 1};
  const auto all = [](ConvAlgorithm algorithm) {
    return std::vector(3, algorithm);
  };
  EXPECT_EQ(choices({{32, 128, 16, 16}, 256, halving}), all(kWinograd));
  EXPECT_EQ(choices({{32, 64, 56, 56}, 64, {3, 1, 1}}), all(kWinograd3x3));
  EXPECT_EQ(choices({{1, 96, 40, 40}, 96, {3, 1, 1}}), all(kWinograd3x3));
  EXPECT_EQ(choices({{32, 512, 6, 6}, 512, {3, 1, 1}}), all(kWinograd));
  EXPECT_EQ(choices({{4, 512, 7, 7}, 512, {3, 1, 1}}), all(kGathered));
  EXPECT_EQ(choices({{32, 48, 8, 8}, 96, {3, 2, 1}}), all(kGathered));
  EXPECT_EQ(choices({{8, 48, 8, 8}, 96, {1, 2}}), all(kGathered));
  EXPECT_EQ(choices({{2, 8, 12, 12}, 8, {3, 1, 2, 2}}), all(kGathered));
  EXPECT_EQ(choices({{2, 3, 64, 64}, 96, {16, 16}}),
            std::vector({kGathered, kUnfolded, kGathered}));
  EXPECT_EQ(choices({{32, 16, 12, 12}, 96, {3, 2, 1}}), all(kDirect));
  EXPECT_EQ(choices({{2, 96, 12, 12}, 96, {3, 1, 1, 1, 2}}), all(kDirect));
  EXPECT_EQ(choices({{2, 48, 12, 12}, 48, {3, 2, 1, 1, 48}}), all(kDepthwise));
  EXPECT_EQ(choices({{2, 48, 12, 12}, 3, {5, 1, 2}}), all(kFewOutputs));
  EXPECT_EQ(choices({{2, 3, 40, 40}, 2, {5, 1, 2}}), all(kPlanar));
  EXPECT_EQ(choices({{2, 48, 12, 12}, 20, {1}}), all(kMatmul));
  EXPECT_EQ(choices({{32, 3, 64, 64}, 32, halving}),
            std::vector({kThin, kUnfolded, kThin}));
  EXPECT_EQ(choices({{32, 48, 5, 5}, 10, {5}}),
            std::vector({kMatmul, kMatmul, kMatmul}));
}

}  // namespace
}  // namespace tandem::internal::cpu
