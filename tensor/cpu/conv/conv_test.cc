// Each float32 algorithm, on every instruction set that this machine has,
// against the definition.
#include "tensor/cpu/conv/conv.h"

#include <array>
#include <cmath>
#include <functional>
#include <random>
#include <set>
#include <vector>

#include "gtest/gtest.h"
#include "hwy/targets.h"

namespace tandem::internal::cpu {
namespace {

constexpr std::array kOps{Op::kConv, Op::kConvInputGrad, Op::kConvWeightGrad};

struct Layer {
  OpSpec spec(Op op) const {
    const auto operand = [](const Shape& shape) {
      return OperandType{DType::kFloat32, false, channels_last(shape)};
    };
    const auto [first, second, result] =
        op == Op::kConv            ? std::array{input, weight(), output()}
        : op == Op::kConvInputGrad ? std::array{output(), weight(), input}
                                   : std::array{output(), input, weight()};
    return {op,
            DType::kFloat32,
            Attributes::of(ConvAttributes{window}),
            {operand(first), operand(second)},
            {operand(result)}};
  }
  Shape weight() const {
    return {outputs, input[1] / window.groups, window.kernel.height,
            window.kernel.width};
  }
  Shape output() const {
    const auto size = [&](size_t axis) {
      return (input[2 + axis] + 2 * window.padding[axis] -
              (window.kernel[axis] - 1) * window.dilation[axis] - 1) /
                 window.stride[axis] +
             1;
    };
    return {input[0], outputs, size(0), size(1)};
  }

  Shape input;
  int64_t outputs;
  Window window;
};

// Calls visit(input, weight, output) with the offsets of the first channel of
// every pair that the convolution multiplies, and of their sum.
template <class Visit>
void for_each_product(const Layer& layer, Visit visit) {
  const Window& w = layer.window;
  const Shape& in = layer.input;
  const Shape out = layer.output();
  const int64_t taps = w.kernel.height * w.kernel.width;
  for (int64_t p = 0; p < out[0] * out[2] * out[3]; ++p) {
    for (int64_t t = 0; t < taps; ++t) {
      const int64_t y = p / out[3] % out[2] * w.stride.height -
                        w.padding.height +
                        t / w.kernel.width * w.dilation.height;
      const int64_t x = p % out[3] * w.stride.width - w.padding.width +
                        t % w.kernel.width * w.dilation.width;
      if (y < 0 || y >= in[2] || x < 0 || x >= in[3]) {
        continue;
      }
      const int64_t pixel =
          ((p / out[3] / out[2] * in[2] + y) * in[3] + x) * in[1];
      const int64_t channels = in[1];
      for (int64_t o = 0; o < layer.outputs; ++o) {
        visit(pixel, (o * taps + t) * channels, p * layer.outputs + o);
      }
    }
  }
}

// Small integers, so that every order of summation gives exactly the same. Only
// Winograd's transforms round.
void check(const Layer& layer, Op op, std::mt19937& rng) {
  const OpSpec spec = layer.spec(op);
  const ConvProblem problem(spec);
  std::array<std::vector<float>, 3> arrays;
  for (int i : {0, 1}) {
    arrays[i].resize(numel(spec.inputs[i].layout.shape));
    for (float& value : arrays[i]) {
      value = static_cast<float>(rng() % 9) - 4;
    }
  }
  std::vector<float> expected(numel(spec.output().layout.shape));
  const int64_t channels = layer.input[1];
  const float* a = arrays[0].data();
  const float* b = arrays[1].data();
  float* sums = expected.data();
  for_each_product(layer, [&](int64_t in, int64_t weight, int64_t out) {
    for (int64_t c = 0; c < channels; ++c) {
      if (op == Op::kConv) {
        sums[out] += a[in + c] * b[weight + c];
      } else if (op == Op::kConvInputGrad) {
        sums[in + c] += a[out] * b[weight + c];
      } else {
        sums[weight + c] += a[out] * b[in + c];
      }
    }
  });
  // The error, relative to the result's norm.
  const auto error = [&](const std::unique_ptr<Executable>& executable) {
    arrays[2].assign(expected.size(), NAN);
    executable->run(std::array<void*, 3>{arrays[0].data(), arrays[1].data(),
                                         arrays[2].data()});
    double off = 0;
    double norm = 1;
    for (size_t i = 0; i < expected.size(); ++i) {
      off += std::pow(arrays[2][i] - expected[i], 2);
      norm += std::pow(expected[i], 2);
    }
    return std::sqrt(off / norm);
  };
  const Window& w = layer.window;
  SCOPED_TRACE(testing::Message() << info(op).name << " of " << layer.input
                                  << " and " << layer.weight() << ", stride "
                                  << w.stride << ", padding " << w.padding);
  EXPECT_EQ(error(prepare_direct_conv(problem)), 0);
  for (int64_t target : {HWY_AVX3, HWY_AVX2, HWY_SSE2}) {
    if ((hwy::SupportedTargets() & target) == 0) {
      continue;
    }
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    EXPECT_EQ(error(prepare_unfolded_conv(problem)), 0);
    if (op != Op::kConvInputGrad && w.dilation == Size2d(1)) {
      EXPECT_EQ(error(prepare_thin_conv(problem)), 0);
    }
    if (fits_winograd(problem.sliding)) {
      EXPECT_LT(error(prepare_winograd_conv(problem)), 2e-5);
    }
    if (fits_winograd_3x3(problem.sliding)) {
      EXPECT_LT(error(prepare_winograd_3x3_conv(problem)), 2e-5);
    }
    if (fits_few_outputs(problem.sliding)) {
      EXPECT_EQ(error(prepare_few_outputs_conv(problem)), 0);
    }
    if (fits_patches(problem)) {
      EXPECT_EQ(error(prepare_patches_conv(problem)), 0);
    }
    hwy::SetSupportedTargetsForTest(0);
  }
}

// Images of one tile and of many, with padding that may fill a whole tile.
TEST(ConvAlgorithms, AgreeWithTheDefinitionOnWinogradsShapes) {
  for (unsigned seed = 0; seed < 36; ++seed) {
    std::mt19937 rng(seed);
    const auto upto = [&](int64_t most) {
      return 1 + static_cast<int64_t>(rng() % most);
    };
    const auto size = [&](unsigned which, int64_t small) {
      return upto(seed / 2 % 3 == which ? 90 : small);
    };
    const int64_t stride = 1 + seed % 2;
    const Layer layer{
        {size(0, 3), size(1, 6), 3 + upto(14), 3 + upto(14)},
        size(2, 6),
        {stride + 2, stride, {upto(seed % 9 == 0 ? 16 : 3) - 1, upto(3) - 1}}};
    for (Op op : kOps) {
      check(layer, op, rng);
    }
  }
}

// Channels that fill whole blocks, so that sums are kept in the result.
TEST(ConvAlgorithms, AgreeWithTheDefinitionOnWholeBlocks) {
  std::mt19937 rng(0);
  check({{9, 32, 10, 10}, 16, {4, 2, 1}}, Op::kConvWeightGrad, rng);
  check({{1, 64, 12, 9}, 16, {3, 1, 1}}, Op::kConvWeightGrad, rng);
}

TEST(ConvAlgorithms, AgreeWithTheDefinitionOnRandomShapes) {
  for (unsigned seed = 0; seed < 48; ++seed) {
    std::mt19937 rng(seed);
    const auto upto = [&](int64_t most) {
      return 1 + static_cast<int64_t>(rng() % most);
    };
    // One of the three sizes is large enough to need several chunks or panels.
    const auto size = [&](unsigned which) {
      return upto(seed % 3 == which ? 150 : 20);
    };
    Layer layer{{size(0), size(1)},
                size(2),
                {{upto(4), upto(4)},
                 {upto(3), upto(3)},
                 {upto(3) - 1, upto(3) - 1},
                 seed % 2 == 0 ? 1 : Size2d(upto(2), upto(2))}};
    for (size_t axis : {0, 1}) {
      layer.input.push_back((layer.window.kernel[axis] - 1) *
                                layer.window.dilation[axis] +
                            upto(4));
    }
    for (Op op : kOps) {
      check(layer, op, rng);
    }
  }
}

// The three arrays that the ops relate, channels-last.
struct Data {
  std::vector<float> x, w, dy;
};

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
std::array<std::vector<double>, 2> by_definition(const Layer& layer, Op op,
                                                 const Data& d) {
  const size_t size = numel(layer.spec(op).output().layout.shape);
  std::vector<double> sums(size), sizes(size);
  const int64_t channels = layer.input[1];
  const float *x = d.x.data(), *w = d.w.data(), *dy = d.dy.data();
  double *sum = sums.data(), *magnitude = sizes.data();
  for_each_product(layer, [&](int64_t in, int64_t weight, int64_t out) {
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t at = op == Op::kConv            ? out
                         : op == Op::kConvInputGrad ? in + c
                                                    : weight + c;
      const double term =
          double{op == Op::kConv ? x[in + c] : dy[out]} *
          (op == Op::kConvWeightGrad ? x[in + c] : w[weight + c]);
      sum[at] += term;
      magnitude[at] += term < 0 ? -term : term;
    }
  });
  return {sums, sizes};
}

// Runs each op of both Winograds behind the guard, on random data after `edit`.
// A sum of zeros must be 0, only a sum that is not finite may be so, and the
// rest must be within `tolerance` of their terms' magnitude. Returns the ops
// that fell back on a direct sum.
std::set<Op> check_guard(const std::function<void(const Layer&, Data&)>& edit,
                         double tolerance = 2e-2) {
  std::set<Op> direct;
  for (const Layer& layer : {Layer{{2, 19, 22, 21}, 13, {3, 1, 1}},
                             Layer{{2, 10, 23, 22}, 20, {4, 2, 1}},
                             Layer{{1, 16, 20, 20}, 16, {3, 1, {4, 0}}}}) {
    std::mt19937 rng(0);
    const auto random = [&](const Shape& shape) {
      std::vector<float> values(numel(shape));
      std::ranges::generate(
          values, [&] { return std::normal_distribution<float>()(rng); });
      return values;
    };
    Data d{random(layer.input), random(layer.weight()), random(layer.output())};
    edit(layer, d);
    for (const Op op : kOps) {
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
            ->run(std::array<void*, 3>{
                (op == Op::kConv ? d.x : d.dy).data(),
                (op == Op::kConvWeightGrad ? d.x : d.w).data(), result.data()});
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
  EXPECT_EQ(check_guard([](const Layer&, Data& d) {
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
  EXPECT_EQ(check_guard([](const Layer& layer, Data& d) {
              const auto in_hole = [](int64_t y, int64_t x, int64_t) {
                return y >= 3 && y < 10 && x >= 1 && x < 9;
              };
              clear(d.x, layer.input, in_hole);
              clear(d.dy, layer.output(), in_hole);
            }),
            Ops());
}

TEST(WinogradGuard, KeepsWinogradAndMendsTheGradientsOfRareChannels) {
  EXPECT_EQ(check_guard([](const Layer& layer, Data& d) {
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
  check_guard([](const Layer& layer, Data& d) {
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
    EXPECT_EQ(check_guard([&](const Layer& layer, Data& d) {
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
      [](const Layer&, Data& d) {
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
      check_guard([&](const Layer&, Data& d) {
        (d.*array)[(d.*array).size() / 3] = odd;
      });
    }
  }
}

TEST(WinogradGuard, LetsNoLargeValueDrownItsNeighbours) {
  check_guard([](const Layer&, Data& d) { d.x[d.x.size() / 3] = -1e9F; });
}

TEST(ConvAlgorithms, AreChosenByShape) {
  using enum ConvAlgorithm;
  const auto choices = [](const Layer& layer) {
    std::vector<ConvAlgorithm> chosen;
    chosen.reserve(kOps.size());
    for (Op op : kOps) {
      chosen.push_back(choose_algorithm(ConvProblem(layer.spec(op)), 2));
    }
    return chosen;
  };
  const Window halving{4, 2, 1};
  const auto all = [](ConvAlgorithm algorithm) {
    return std::vector(3, algorithm);
  };
  EXPECT_EQ(choices({{32, 48, 12, 12}, 96, halving}), all(kWinograd));
  EXPECT_EQ(choices({{32, 64, 56, 56}, 64, {3, 1, 1}}), all(kWinograd3x3));
  EXPECT_EQ(choices({{1, 96, 40, 40}, 96, {3, 1, 1}}), all(kWinograd3x3));
  EXPECT_EQ(choices({{32, 512, 6, 6}, 512, {3, 1, 1}}), all(kWinograd));
  EXPECT_EQ(choices({{32, 48, 8, 8}, 96, {3, 2, 1}}), all(kDirect));
  EXPECT_EQ(choices({{32, 48, 12, 12}, 96, {3, 2, 1}}),
            std::vector({kDirect, kDirect, kPatches}));
  EXPECT_EQ(choices({{2, 44, 12, 12}, 96, halving}), all(kDirect));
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
