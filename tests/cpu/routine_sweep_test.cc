// Attention, resampling and extrema of random shapes between guard pages, for
// each instruction set and on several threads, against plain loops in float64.
#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "tensor/cpu/instructions.h"
#include "tensor/cpu/routines.h"
#include "tensor/ir/half.h"
#include "tensor/ir/random_bits.h"
#include "tensor/ir/resampling.h"
#include "tests/cpu/guarded_memory.h"
#include "tests/cpu/teams.h"

namespace tandem::test {
namespace {

using internal::AttentionAttributes;
using internal::Attributes;
using internal::BFloat16;
using internal::Layout;
using internal::Op;
using internal::OpSpec;
using internal::ResampleAttributes;
using internal::ResampledAxis;
using internal::Resampling;
using internal::row_major;

using Prepare = std::unique_ptr<internal::Executable> (*)(const OpSpec&);

struct Guarded {
  Guarded(const Layout& layout, DType dtype, GuardedMemory::Flush flush)
      : type{dtype, false, layout},
        memory(internal::extent(layout) * element_size(), element_size(),
               flush) {}

  int64_t element_size() const { return internal::size_of(type.dtype); }
  float* floats() const { return static_cast<float*>(memory.data()); }
  int64_t& integer(int64_t i = 0) const {
    return static_cast<int64_t*>(memory.data())[i];
  }
  BFloat16* halves() const { return static_cast<BFloat16*>(memory.data()); }
  // One line along the last of four dimensions.
  std::vector<double> values(int64_t a, int64_t b, int64_t c) const {
    const Shape& strides = type.layout.strides;
    std::vector<double> all(type.layout.shape[3]);
    int64_t at = a * strides[0] + b * strides[1] + c * strides[2];
    for (double& value : all) {
      value = type.dtype == DType::kBFloat16 ? static_cast<float>(halves()[at])
                                             : floats()[at];
      at += strides[3];
    }
    return all;
  }

  internal::OperandType type;
  GuardedMemory memory;
};

using Operands = std::vector<const Guarded*>;

// One seed's dice and memory.
class Trial {
 public:
  explicit Trial(int seed)
      : bits_(seed),
        flush_(seed % 2 == 0 ? GuardedMemory::kStart : GuardedMemory::kEnd),
        workspaces_(flush_) {}

  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(bits_() % (most - least + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }

  const Guarded& blank(const Layout& layout, DType dtype = DType::kFloat32) {
    return *all_.emplace_back(std::make_unique<Guarded>(layout, dtype, flush_));
  }
  const Guarded& random(const Layout& layout, int64_t units = 1000) {
    const Guarded& operand = blank(layout);
    std::generate_n(operand.floats(), internal::extent(layout), [&] {
      return between(-units, units) / static_cast<float>(units);
    });
    return operand;
  }

  const Guarded& random_halves(Layout layout) {
    layout.strides[3] = 1;
    const Guarded& operand = blank(layout, DType::kBFloat16);
    std::generate_n(operand.halves(), internal::extent(layout),
                    [&] { return BFloat16(between(-256, 256) / 256.0F); });
    return operand;
  }

  // Its dimensions are in any order, and may have gaps or repeat.
  Layout strided(const Shape& shape) {
    Shape order{0, 1, 2, 3};
    std::shuffle(order.begin(), order.end() - (one_in(4) ? 0 : 1), bits_);
    Shape room = shape;
    room[3] *= between(1, 3);
    Layout layout{shape, internal::dense(room, order).strides};
    if (one_in(6)) {
      layout.strides[between(0, 3)] = 0;
    }
    return layout;
  }

  void run(Prepare prepare, Op op, const Attributes& attributes,
           const Operands& inputs, const Operands& outputs) {
    OpSpec spec{op, inputs[0]->type.dtype, attributes};
    std::vector<void*> pointers;
    for (const Guarded* input : inputs) {
      input->memory.make_read_only();
      spec.inputs.push_back(input->type);
      pointers.push_back(input->memory.data());
    }
    for (const Guarded* output : outputs) {
      spec.outputs.push_back(output->type);
      pointers.push_back(output->memory.data());
    }
    const auto executable = prepare(spec);
    ASSERT_NE(executable, nullptr);
    run_with({static_cast<int>(between(1, 4))},
             [&] { executable->run(pointers); });
  }

 private:
  std::mt19937_64 bits_;
  GuardedMemory::Flush flush_;
  GuardedWorkspaces workspaces_;
  std::vector<std::unique_ptr<Guarded>> all_;
};

void sweep(int seeds, void (*check)(Trial&)) {
  int seed = 0;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int i = 0; i < seeds && !testing::Test::HasFailure(); ++i, ++seed) {
      SCOPED_TRACE(testing::Message()
                   << hwy::TargetName(target) << ", seed " << seed);
      Trial trial(seed);
      check(trial);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

using Line = std::vector<double>;

double dot(const Line& a, const Line& b) {
  return std::inner_product(a.data(), a.data() + a.size(), b.data(), 0.0);
}

void add_times(Line& sum, double factor, const Line& x) {
  double* to = sum.data();
  for (const double *from = x.data(), *end = from + x.size(); from != end;) {
    *to++ += factor * *from++;
  }
}

void expect_line(const char* name, const Line& found, const Line& expected,
                 bool is_bfloat16 = false) {
  // The rounding of weights adds up, so it goes by a typical element too.
  const double typical =
      is_bfloat16 ? std::sqrt(dot(expected, expected) / expected.size()) : 0;
  const double tolerance = is_bfloat16 ? 0x1p-7 : 2e-5;
  for (size_t i = 0; i < expected.size() && !testing::Test::HasFailure(); ++i) {
    ASSERT_NEAR(found[i], expected[i],
                tolerance * (1 + typical + std::abs(expected[i])))
        << name << ", element " << i;
  }
}

// Hides some keys, and from some queries all of them.
const Guarded& random_bias(Trial& trial, const Shape& shape) {
  Layout layout = internal::dense(shape, {0, 1, 3, 2});
  for (int64_t& stride : layout.strides) {
    stride = trial.one_in(3) ? 0 : stride;
  }
  const Guarded& bias = trial.random(layout);
  const int64_t rarity = trial.between(1, 4);
  for (int64_t i = 0; i < internal::extent(layout); ++i) {
    if (trial.one_in(rarity) && !trial.one_in(50)) {
      bias.floats()[i] = -INFINITY;
    }
  }
  return bias;
}

template <bool kIsBFloat16>
void check_attention(Trial& trial) {
  if (kIsBFloat16 && !internal::cpu::has_bfloat16_instructions() &&
      (hwy::SupportedTargets() & HWY_AVX3) != 0) {
    return;  // Narrower instruction sets emulate them.
  }
  const int64_t batch = trial.between(1, 2), heads = trial.between(1, 3);
  const int64_t longest = batch * heads > 2 ? 90 : 220;
  const int64_t queries = trial.between(1, trial.one_in(4) ? 4 : longest);
  const int64_t fewest_keys = kIsBFloat16 ? 64 : 1;
  const int64_t keys = trial.one_in(2) && queries >= fewest_keys
                           ? queries
                           : trial.between(fewest_keys, longest);
  const int64_t features = trial.one_in(2) ? 32 : trial.between(1, 80);
  const int64_t width = trial.one_in(2) ? features : trial.between(1, 80);
  const AttentionAttributes attributes{
      .scale = (trial.one_in(4) ? 4 : 1) / std::sqrt(features),
      .dropout = trial.one_in(3) ? 0.3 : 0,
      .causal = trial.one_in(2) ? 1 : 0,
      .has_bias = trial.one_in(2) ? 1 : 0};
  const auto input = [&](int64_t rows, int64_t columns) -> const Guarded& {
    const Layout layout = trial.strided({batch, heads, rows, columns});
    return kIsBFloat16 ? trial.random_halves(layout) : trial.random(layout);
  };
  const auto output = [&](int64_t rows, int64_t columns) -> const Guarded& {
    return trial.blank(row_major({batch, rows, heads, columns}),
                       kIsBFloat16 ? DType::kBFloat16 : DType::kFloat32);
  };
  const Guarded &q = input(queries, features), &k = input(keys, features),
                &v = input(keys, width);
  const Guarded& g = trial.random(trial.strided({batch, heads, queries, width}),
                                  kIsBFloat16 ? 256 : 1000);
  const Guarded& y = trial.blank(row_major({batch, queries, heads, width}));
  const Guarded &dq = output(queries, features), &dk = output(keys, features),
                &dv = output(keys, width);
  const Guarded& notes = trial.blank(row_major({batch, heads, 2, queries}));
  Operands inputs{&q, &k, &v};
  if (attributes.has_bias != 0) {
    inputs.push_back(&random_bias(trial, {batch, heads, queries, keys}));
  }
  const int64_t rng_key = trial.between(0, 1 << 30);
  int64_t counter = trial.between(0, 1 << 30);
  if (attributes.dropout > 0) {
    for (const int64_t number : {rng_key, counter}) {
      inputs.push_back(&trial.blank({}, DType::kInt64));
      inputs.back()->integer() = number;
    }
  }
  trial.run(internal::cpu::prepare_attention, Op::kAttention,
            Attributes::of(attributes), inputs, {&y, &notes});
  inputs.insert(inputs.end(), {&g, &y, &notes});
  trial.run(internal::cpu::prepare_attention_grad, Op::kAttentionGrad,
            Attributes::of(attributes), inputs, {&dq, &dk, &dv});

  for (int64_t head = 0; head < batch * heads; ++head) {
    const int64_t b = head / heads, h = head % heads;
    std::vector<Line> all_keys, all_values;
    for (int64_t j = 0; j < keys; ++j) {
      all_keys.push_back(k.values(b, h, j));
      all_values.push_back(v.values(b, h, j));
    }
    std::vector<Line> key_grads(keys, Line(features));
    std::vector<Line> value_grads(keys, Line(width));
    for (int64_t i = 0; i < queries; ++i, counter += keys) {
      const Line query = q.values(b, h, i), gradient = g.values(b, h, i);
      const int64_t seen =
          attributes.causal != 0 ? std::min(i + 1, keys) : keys;
      Line weights =
          attributes.has_bias != 0 ? inputs[3]->values(b, h, i) : Line(keys);
      Line kept(keys), result(width), query_grad(features);
      double total = 0;
      for (int64_t j = 0; j < seen; ++j) {
        total += weights[j] =
            std::exp(weights[j] + attributes.scale * dot(query, all_keys[j]));
        const auto draw = internal::to_uniform<float>(
            internal::random_bits(rng_key, counter + j));
        kept[j] = draw >= static_cast<float>(attributes.dropout)
                      ? 1 / (1 - attributes.dropout)
                      : 0;
      }
      for (int64_t j = 0; j < seen && total > 0; ++j) {
        weights[j] /= total;
        add_times(result, weights[j] * kept[j], all_values[j]);
        add_times(value_grads[j], weights[j] * kept[j], gradient);
      }
      const double offset = dot(gradient, result);
      for (int64_t j = 0; j < seen; ++j) {
        const double slope = attributes.scale * weights[j] *
                             (kept[j] * dot(gradient, all_values[j]) - offset);
        add_times(query_grad, slope, all_keys[j]);
        add_times(key_grads[j], slope, query);
      }
      expect_line("result", y.values(b, i, h), result, kIsBFloat16);
      expect_line("query's gradient", dq.values(b, i, h), query_grad,
                  kIsBFloat16);
    }
    for (int64_t j = 0; j < keys; ++j) {
      expect_line("key's gradient", dk.values(b, j, h), key_grads[j],
                  kIsBFloat16);
      expect_line("value's gradient", dv.values(b, j, h), value_grads[j],
                  kIsBFloat16);
    }
  }
}

TEST(RoutineSweep, Attention) { sweep(40, check_attention<false>); }

TEST(RoutineSweep, AttentionOfBFloat16) { sweep(40, check_attention<true>); }

ResampledAxis random_axis(Trial& trial, Resampling mode) {
  const int64_t from = trial.between(1, 40);
  if (mode >= Resampling::kNearest) {
    const int64_t to = trial.one_in(2) ? 2 * from : trial.between(1, 60);
    return {from, to, 0, static_cast<double>(from) / to};
  }
  const int64_t before = trial.between(-from / 3, from / 3);
  return {from, from + before + trial.between(-from / 3, from / 3), before};
}

struct LineWeight {
  int64_t made, source;
  double weight;
};

std::vector<LineWeight> shares(Resampling mode, const ResampledAxis& axis) {
  const auto [lower, upper, weights] = internal::line_sources(mode, axis);
  std::vector<LineWeight> all;
  for (int64_t i = 0; i < axis.to; ++i) {
    all.push_back({i, lower[i], upper.empty() ? 1 : 1 - weights[i]});
    if (!upper.empty()) {
      all.push_back({i, upper[i], weights[i]});
    }
  }
  return all;
}

void check_resampling(Trial& trial) {
  const auto mode = static_cast<Resampling>(trial.between(0, 6));
  const ResampleAttributes attributes{mode, random_axis(trial, mode),
                                      random_axis(trial, mode), 2.5,
                                      trial.between(0, 1)};
  const bool transposed = attributes.transposed != 0;
  const int64_t outer = trial.between(1, 3);
  const int64_t inner = trial.one_in(3) ? 1 : trial.between(2, 90);
  Shape from{outer, attributes.height.from, attributes.width.from, inner};
  Shape to{outer, attributes.height.to, attributes.width.to, inner};
  if (transposed) {
    std::swap(from, to);
  }
  const Guarded& x = trial.random(row_major(from));
  const Guarded& y = trial.blank(row_major(to));
  trial.run(internal::cpu::prepare_resample, Op::kResample,
            Attributes::of(attributes), {&x}, {&y});

  const std::vector<LineWeight> columns = shares(mode, attributes.width);
  for (int64_t n = 0; n < outer; ++n) {
    std::vector<Line> pixels(to[1] * to[2], Line(inner));
    for (const LineWeight& row : shares(mode, attributes.height)) {
      for (const LineWeight& column : columns) {
        const double weight = row.weight * column.weight;
        const bool inside = row.source >= 0 && column.source >= 0;
        if (!transposed) {
          add_times(pixels[row.made * to[2] + column.made], weight,
                    inside ? x.values(n, row.source, column.source)
                           : Line(inner, attributes.fill));
        } else if (inside) {
          add_times(pixels[row.source * to[2] + column.source], weight,
                    x.values(n, row.made, column.made));
        }
      }
    }
    for (int64_t i = 0; i < std::ssize(pixels); ++i) {
      expect_line("pixel", y.values(n, i / to[2], i % to[2]), pixels[i]);
    }
  }
}

TEST(RoutineSweep, Resampling) { sweep(40, check_resampling); }

void check_extremum(Trial& trial) {
  const int64_t lines = trial.between(1, 4);
  const int64_t size =
      trial.one_in(2) ? trial.between(1, 100)
                      : 1024 * trial.between(1, 3) + trial.between(-40, 40);
  const bool smallest = trial.one_in(2);
  const Guarded& x = trial.random(row_major({lines, size, 1}));
  for (int64_t n = 0; n < lines; ++n) {
    const float odd[] = {NAN, INFINITY, -INFINITY, 2, -2};
    for (int64_t count = trial.between(0, 3); count > 0; --count) {
      const int64_t reach =
          trial.one_in(2) ? size : std::min<int64_t>(size, 40);
      x.floats()[(n + 1) * size - trial.between(1, reach)] =
          odd[trial.between(0, 4)];
    }
  }
  const Guarded& values = trial.blank(row_major({lines, 1, 1}));
  const Guarded& places = trial.blank(row_major({lines, 1, 1}), DType::kInt64);
  trial.run(internal::cpu::prepare_extremum, Op::kExtremum,
            Attributes::of(internal::ExtremumAttributes{smallest ? 1 : 0}),
            {&x}, {&values, &places});
  for (int64_t n = 0; n < lines; ++n) {
    const float *first = x.floats() + n * size, *end = first + size;
    const float* best =
        std::find_if(first, end, [](float v) { return std::isnan(v); });
    if (best == end) {
      best = smallest ? std::min_element(first, end)
                      : std::max_element(first, end);
      ASSERT_EQ(values.floats()[n], *best);
    }
    ASSERT_EQ(places.integer(n), best - first);
  }
}

void check_strided_extremum(Trial& trial) {
  const int64_t outer = trial.between(1, 3), size = trial.between(1, 60);
  const int64_t inner = trial.between(2, 70);
  const bool smallest = trial.one_in(2);
  // Few values, so that there are ties.
  const Guarded& x = trial.random(row_major({outer, size, inner}), 8);
  for (int64_t count = trial.between(0, 9); count > 0; --count) {
    x.floats()[trial.between(0, outer * size * inner - 1)] = NAN;
  }
  const Guarded& values = trial.blank(row_major({outer, 1, inner}));
  const Guarded& places =
      trial.blank(row_major({outer, 1, inner}), DType::kInt64);
  trial.run(internal::cpu::prepare_extremum, Op::kExtremum,
            Attributes::of(internal::ExtremumAttributes{smallest ? 1 : 0}),
            {&x}, {&values, &places});
  for (int64_t n = 0; n < outer * inner; ++n) {
    const auto at = [&](int64_t i) {
      return x.floats()[(n / inner * size + i) * inner + n % inner];
    };
    int64_t best = 0;
    for (int64_t i = 1; i < size && !std::isnan(at(best)); ++i) {
      const bool wins = smallest ? at(i) < at(best) : at(i) > at(best);
      best = wins || std::isnan(at(i)) ? i : best;
    }
    ASSERT_EQ(places.integer(n), best);
    ASSERT_TRUE(std::isnan(at(best)) ? std::isnan(values.floats()[n])
                                     : values.floats()[n] == at(best));
  }
}

TEST(RoutineSweep, StridedExtremum) { sweep(60, check_strided_extremum); }
TEST(RoutineSweep, Extremum) { sweep(200, check_extremum); }

}  // namespace
}  // namespace tandem::test
