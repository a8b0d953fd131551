// Generated loops give the bits that the block functions do, and stay inside
// their arrays, with each instruction set that has a generator.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <deque>
#include <functional>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "tensor/cpu/codegen/machine_code.h"
#include "tensor/cpu/kernel/block_ops.h"
#include "tensor/ir/half.h"
#include "tests/cpu/guarded_memory.h"

namespace tandem::internal::cpu {
namespace {

using test::GuardedMemory;

constexpr DType kFloat = DType::kFloat32;

// A loop grows op by op, and block functions compute each value meanwhile.
class RandomLoop {
 public:
  RandomLoop(unsigned seed, int64_t count) : rng_(seed), count_(count) {}

  void add(Op op) {
    const bool takes_mask = op == Op::kWhere || op == Op::kCopy;
    const bool compares =
        op == Op::kEq || op == Op::kNe || op == Op::kLt || op == Op::kLe;
    std::vector<int> steps;
    std::array<const void*, 3> data{};
    // An op ignores the operands that it lacks.
    for (int i = 0; i < 3; ++i) {
      const Value& operand = any(i == 0 && takes_mask ? DType::kBool : kFloat);
      steps.push_back(operand.step);
      data[i] = operand.words.data();
    }
    Value& result = values_.emplace_back(compares ? DType::kBool : kFloat,
                                         code_.apply(op, steps), Words(count_));
    find_block_op(op, kFloat, takes_mask ? DType::kBool : kFloat)(
        count_, result.words.data(), data[0], data[1], data[2], 0);
    if (rng_() % 2 == 0) {
      stored_.emplace_back(&result, add_slot(count_, result.dtype));
      code_.store(static_cast<int>(slots_.size()) - 1, result.dtype,
                  result.step);
    }
  }

  // Returns false if it needs too many registers.
  bool check() const {
    const auto loop = assemble(code_);
    if (loop == nullptr) {
      return false;
    }
    loop->run(count_, slots_.data());
    for (const auto& [value, actual] : stored_) {
      for (int64_t i = 0; i < count_; ++i) {
        if (value->dtype == DType::kBool) {
          EXPECT_EQ(static_cast<const uint8_t*>(actual)[i],
                    reinterpret_cast<const uint8_t*>(value->words.data())[i]);
        } else if (const float x = static_cast<const float*>(actual)[i];
                   !std::isnan(x) || !std::isnan(value->words[i])) {
          EXPECT_EQ(std::bit_cast<int>(x), std::bit_cast<int>(value->words[i]))
              << x << " for " << value->words[i];
        }
      }
    }
    return true;
  }

 private:
  using Words = std::vector<float>;  // Or as many bools, at their start.

  struct Value {
    DType dtype;
    int step;
    Words words;
  };

  const Value& any(DType dtype) {
    if (!values_.empty() && rng_() % 4 != 0) {
      if (const Value& value = values_[rng_() % values_.size()];
          value.dtype == dtype) {
        return value;
      }
    }
    const bool uniform = rng_() % 4 == 0;
    const int64_t size = uniform ? kUniformCopies : count_;
    Words words(std::max(size, count_));
    for (int64_t i = 0; i < std::ssize(words); ++i) {
      if (auto* bools = reinterpret_cast<uint8_t*>(words.data());
          dtype == DType::kBool) {
        bools[i] = uniform && i > 0 ? bools[0] : rng_() % 2;
      } else {
        words[i] = uniform && i > 0 ? words[0] : number();
      }
    }
    std::memcpy(add_slot(size, dtype), words.data(), size * size_of(dtype));
    memory_.back().make_read_only();
    const int slot = static_cast<int>(slots_.size()) - 1;
    code_.prefetch(slot, dtype);
    return values_.emplace_back(dtype, code_.load(slot, dtype, uniform),
                                std::move(words));
  }

  float number() {
    constexpr float kSpecial[] = {0,    -0.0F, 1,    -1,       0.5,       88.8,
                                  -100, 1e-40, 3e38, INFINITY, -INFINITY, NAN};
    return rng_() % 4 == 0 ? kSpecial[rng_() % std::size(kSpecial)]
                           : std::normal_distribution<float>(0, 3)(rng_);
  }

  void* add_slot(int64_t size, DType dtype) {
    const auto flush =
        rng_() % 4 == 0 ? GuardedMemory::kStart : GuardedMemory::kEnd;
    return slots_.emplace_back(
        memory_.emplace_back(size * size_of(dtype), size_of(dtype), flush)
            .data());
  }

  std::mt19937 rng_;
  int64_t count_;
  VectorCode code_;
  std::deque<Value> values_;
  std::deque<GuardedMemory> memory_;
  std::vector<void*> slots_;
  std::vector<std::pair<const Value*, const void*>> stored_;
};

std::vector<Op> ops_with_formulas() {
  std::vector<Op> ops;
  for (int op = 0; info(static_cast<Op>(op)).name != nullptr; ++op) {
    if (has_formula(static_cast<Op>(op), kFloat, DType::kBool)) {
      ops.push_back(static_cast<Op>(op));
    }
  }
  return ops;
}

class Codegen : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override {
    if ((hwy::SupportedTargets() & GetParam()) == 0) {
      GTEST_SKIP();
    }
    hwy::DisableTargets(GetParam() - 1);
  }
  void TearDown() override { hwy::DisableTargets(0); }
};

TEST_P(Codegen, AgreesWithTheBlockFunctions) {
  const std::vector<Op> ops = ops_with_formulas();
  std::mt19937 rng(0);
  int short_ones = 0, refused = 0;
  for (int seed = 0; seed < 600; ++seed) {
    SCOPED_TRACE(seed);
    RandomLoop loop(seed, 1 + seed % 149);
    const int length = 1 + seed % (seed % 10 == 0 ? 97 : 12);
    for (int i = 0; i < length; ++i) {
      loop.add(ops[rng() % ops.size()]);
    }
    const bool assembled = loop.check();
    ASSERT_TRUE(assembled || length > 3);
    short_ones += length <= 3 ? 1 : 0;
    refused += assembled ? 0 : 1;
  }
  EXPECT_GT(short_ones, 100);
  EXPECT_GT(refused, 0);
}

// Converts random bits with a generated loop, and with the block function.
void expect_conversion(DType from, DType to, int64_t count, bool uniform,
                       std::mt19937& rng) {
  SCOPED_TRACE(testing::Message() << count << " of " << from << " to " << to);
  const int64_t bytes = (uniform ? 1 : count) * size_of(from);
  GuardedMemory input(bytes, size_of(from), GuardedMemory::kEnd);
  GuardedMemory output(count * size_of(to), size_of(to), GuardedMemory::kEnd);
  std::generate_n(static_cast<uint8_t*>(input.data()), bytes, std::ref(rng));
  VectorCode code;
  code.store(1, to, code.convert(code.load(0, from, uniform), from, to));
  const auto loop = assemble(code);
  ASSERT_NE(loop, nullptr);
  loop->run(count, std::array{input.data(), output.data()}.data());

  std::vector<float> expected(count);  // Room for either type.
  find_block_op(Op::kCopy, to, from)(count, expected.data(), input.data(),
                                     nullptr, nullptr, uniform ? 1 : 0);
  visit_stored_dtype(to, [&](auto zero) {
    using T = decltype(zero);
    for (int64_t i = 0; i < count; ++i) {
      const auto x = convert<float>(static_cast<const T*>(output.data())[i]);
      const auto y =
          convert<float>(reinterpret_cast<const T*>(expected.data())[i]);
      ASSERT_TRUE(std::isnan(y)
                      ? std::isnan(x)
                      : std::bit_cast<int>(x) == std::bit_cast<int>(y))
          << x << " for " << y;
    }
  });
}

TEST_P(Codegen, ConvertsHalvesAsTheBlockFunctionsDo) {
  constexpr DType kTypes[] = {kFloat, DType::kFloat16, DType::kBFloat16};
  std::mt19937 rng(0);
  for (const DType from : kTypes) {
    for (const DType to : kTypes) {
      for (const int64_t count : {1, 7, 8, 15, 16, 33, 79, 200'003}) {
        if (from != to) {
          expect_conversion(from, to, count, /*uniform=*/false, rng);
          expect_conversion(from, to, count % 100, /*uniform=*/true, rng);
        }
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, Codegen, testing::Values(HWY_AVX3, HWY_AVX2),
                         [](const auto& target) {
                           return hwy::TargetName(target.param);
                         });

}  // namespace
}  // namespace tandem::internal::cpu
