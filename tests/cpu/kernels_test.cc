// Random kernels and groups of kernels against a naive evaluation, between
// guard pages, with every instruction set that this processor has. Values are
// small integers, so that sums are exact in any order.
#include <algorithm>
#include <cmath>
#include <deque>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "tensor/cpu/kernel/runners.h"
#include "tensor/ir/layout.h"
#include "tests/cpu/guarded_memory.h"
#include "tests/cpu/teams.h"

namespace tandem::test {
namespace {

using internal::Kernel;
using internal::KernelGroup;
using internal::Op;
using Floats = std::vector<float>;

// Each element's offset under these strides, in the order of the loops.
std::vector<int64_t> offsets(const Shape& loops, const Shape& strides) {
  std::vector<int64_t> all{0};
  for (size_t d = 0; d < loops.size(); ++d) {
    std::vector<int64_t> longer;
    for (int64_t offset : all) {
      for (int64_t i = 0, count = loops[d], stride = strides[d]; i < count;
           ++i) {
        longer.push_back(offset + i * stride);
      }
    }
    all = std::move(longer);
  }
  return all;
}

float evaluate(Op op, float a, float b, float c) {
  switch (op) {
    case Op::kAdd:
      return a + b;
    case Op::kSub:
      return a - b;
    case Op::kMul:
      return a * b;
    case Op::kMinimum:
      return std::min(a, b);
    case Op::kLt:
      return a < b ? 1 : 0;
    case Op::kWhere:
      return a != 0 ? b : c;
    default:
      return a;
  }
}

void run_naively(const KernelGroup::Stage& stage, std::vector<Floats>& arrays) {
  const Kernel& kernel = stage.kernel;
  auto pointer = stage.pointers.begin();
  std::vector<Floats> inputs, results;
  for (const Kernel::Input& input : kernel.inputs) {
    const bool is_index = input.source == Kernel::Source::kIndex;
    const float* from = is_index ? nullptr : arrays[*pointer++].data();
    Floats& values = inputs.emplace_back();
    for (int64_t offset : offsets(kernel.loops, input.strides)) {
      values.push_back(is_index ? static_cast<float>(offset) : from[offset]);
    }
  }
  const auto values_of = [&](Kernel::Ref ref) {
    return (ref.is_input ? inputs : results)[ref.index].data();
  };
  for (const auto& [op, dtype, operands] : kernel.instructions) {
    const float* a = values_of(operands[0]);
    const float* b = values_of(operands[operands.size() / 2]);
    const float* c = values_of(operands.back());
    Floats values(internal::numel(kernel.loops));
    for (float& value : values) {
      value = evaluate(op, *a++, *b++, *c++);
    }
    results.push_back(std::move(values));
  }
  for (const auto& [op, ref, strides] : kernel.outputs) {
    Floats& to = arrays[*pointer++];
    std::vector<double> totals(to.size(), op == Op::kMax ? -INFINITY : 0);
    const float* value = values_of(ref);
    for (int64_t offset : offsets(kernel.loops, strides)) {
      double& total = totals[offset];
      total =
          op == Op::kMax ? std::max<double>(total, *value++) : total + *value++;
    }
    to.assign(totals.begin(), totals.end());
  }
}

// Grows a group stage by stage. Each array is an operand until `run` says
// otherwise.
class RandomGroup {
 public:
  explicit RandomGroup(unsigned seed) : rng_(seed) {}

  int64_t pick(int64_t count) { return static_cast<int64_t>(rng_() % count); }

  // Of about `most` elements at most. Small sizes are as likely as large ones.
  Shape loops(int64_t rank, int64_t most) {
    Shape sizes;
    for (; rank > 0; --rank) {
      const int64_t size = 2 + pick(1 + (most >> pick(rank > 1 ? 12 : 5)));
      sizes.insert(sizes.begin() + pick(std::ssize(sizes) + 1), size);
      most /= size;
    }
    return sizes;
  }

  // With `chained`, it reads the first output of the stage before, whose loops
  // must be the same.
  void add_stage(const Shape& loops, bool by_rows, bool chained) {
    KernelGroup::Stage stage{{.loops = loops}};
    Kernel& kernel = stage.kernel;
    if (chained) {
      const KernelGroup::Stage& before = group_.stages.back();
      const size_t outputs = before.kernel.outputs.size();
      kernel.inputs.push_back({Kernel::Source::kArray, DType::kFloat32,
                               before.kernel.outputs[0].strides});
      stage.pointers.push_back(
          passed_.emplace_back(before.pointers.end()[-outputs]));
    }
    std::vector<Kernel::Ref> values;
    for (int64_t count = 1 + pick(3); count > 0; --count) {
      const Shape strides = strides_for(loops, {.broadcasts = pick(2) == 0,
                                                .shuffled = pick(5) == 0,
                                                .gaps = pick(5) == 0});
      kernel.inputs.push_back(
          {Kernel::Source::kArray, DType::kFloat32, strides});
      stage.pointers.push_back(add_array(loops, strides, false));
    }
    values.reserve(kernel.inputs.size());
    for (int i = 0; i < std::ssize(kernel.inputs); ++i) {
      values.push_back({true, i});
    }
    add_instructions(kernel, values);
    for (int64_t count = 1 + pick(3); count > 0; --count) {
      const Op op = std::array{Op::kCopy, Op::kSum, Op::kMax}[pick(3)];
      const bool passes_on = by_rows && kernel.outputs.empty();
      const Shape strides =
          strides_for(loops, {.broadcasts = op != Op::kCopy,
                              .keeps_first = passes_on,
                              .shuffled = !by_rows && pick(5) == 0});
      kernel.outputs.push_back({op, values.end()[-1 - pick(2)], strides});
      stage.pointers.push_back(add_array(loops, strides, true));
    }
    group_.stages.push_back(std::move(stage));
  }

  // What passes between stages becomes a temporary half of the time.
  void check(int64_t rows, int threads) {
    std::vector<Floats> expected = arrays_;
    for (const KernelGroup::Stage& stage : group_.stages) {
      run_naively(stage, expected);
    }
    std::erase_if(passed_, [&](int) { return pick(2) == 0; });
    const auto flush =
        pick(2) == 0 ? GuardedMemory::kStart : GuardedMemory::kEnd;
    std::deque<GuardedMemory> memory;
    std::vector<void*> operands;
    std::vector<int> numbers(arrays_.size());
    group_.rows = rows;
    group_.operands = static_cast<int>(arrays_.size() - passed_.size());
    for (size_t i = 0; i < arrays_.size(); ++i) {
      const int64_t bytes = std::ssize(arrays_[i]) * 4;
      if (std::ranges::count(passed_, i) > 0) {
        numbers[i] =
            group_.operands + static_cast<int>(group_.temporaries.size());
        group_.temporaries.push_back(bytes);
        continue;
      }
      numbers[i] = static_cast<int>(operands.size());
      operands.push_back(memory.emplace_back(bytes, 4, flush).data());
      if (!written_[i]) {
        std::ranges::copy(arrays_[i], static_cast<float*>(operands.back()));
        memory.back().make_read_only();
      }
    }
    for (KernelGroup::Stage& stage : group_.stages) {
      for (int& pointer : stage.pointers) {
        pointer = numbers[pointer];
      }
    }
    const GuardedWorkspaces guarded(flush);
    run_with({threads}, [&] { prepare()->run(operands); });
    for (size_t i = 0; i < arrays_.size(); ++i) {
      ASSERT_TRUE(numbers[i] >= group_.operands ||
                  std::equal(expected[i].begin(), expected[i].end(),
                             static_cast<float*>(operands[numbers[i]])))
          << "array " << i << ", with loops " << group_.stages[0].kernel.loops;
    }
  }

 private:
  struct Style {
    bool broadcasts = false, keeps_first = false, shuffled = false,
         gaps = false;
  };

  Shape strides_for(const Shape& loops, Style style) {
    Shape order;
    for (int64_t d = 0; d < std::ssize(loops); ++d) {
      order.insert(order.begin() + (style.shuffled ? pick(d + 1) : 0), d);
    }
    Shape strides = Shape::filled(loops.size(), 0);
    int64_t size = 1;
    for (int64_t d : order) {
      if (!style.broadcasts || pick(2) == 0 || (d == 0 && style.keeps_first)) {
        strides[d] = size + (style.gaps ? pick(2) : 0);
        size = strides[d] * loops[d];
      }
    }
    return strides;
  }

  int add_array(const Shape& loops, const Shape& strides, bool written) {
    written_.push_back(written);
    for (float& value :
         arrays_.emplace_back(internal::extent({loops, strides}))) {
      value = static_cast<float>(pick(7) - 3);
    }
    return static_cast<int>(arrays_.size()) - 1;
  }

  // A product has an input of the test's for one factor, so it stays small.
  void add_instructions(Kernel& kernel, std::vector<Kernel::Ref>& values) {
    const Kernel::Ref factor = values.back();
    const auto emit = [&](Op op, std::vector<Kernel::Ref> operands) {
      kernel.instructions.push_back({op, DType::kFloat32, std::move(operands)});
      return Kernel::Ref{false,
                         static_cast<int>(kernel.instructions.size()) - 1};
    };
    const auto any = [&] { return values[pick(std::ssize(values))]; };
    values.push_back(emit(Op::kMinimum, {values[0], factor}));
    if (pick(3) == 0) {
      kernel.inputs.push_back(
          {Kernel::Source::kIndex, DType::kInt64,
           strides_for(kernel.loops, {.broadcasts = true})});
      values.push_back(emit(
          Op::kCopy, {{true, static_cast<int>(kernel.inputs.size()) - 1}}));
    }
    for (int64_t count = pick(5); count > 0; --count) {
      const Op op =
          std::array{Op::kAdd, Op::kSub, Op::kMul, Op::kWhere}[pick(4)];
      std::vector<Kernel::Ref> operands{values.back(),
                                        op == Op::kMul ? factor : any()};
      std::swap(operands[0], operands[pick(2)]);
      if (op == Op::kWhere) {
        operands.insert(operands.begin(), emit(Op::kLt, {any(), any()}));
      }
      values.push_back(emit(op, std::move(operands)));
    }
  }

  std::unique_ptr<internal::Executable> prepare() const {
    const auto no_routines = [](const auto&, const auto&) { return nullptr; };
    return group_.rows > 1 ? internal::cpu::prepare_rows(group_, no_routines)
           : group_.stages.size() > 1
               ? internal::cpu::prepare_batch(group_)
               : internal::cpu::prepare_kernel(group_.stages[0].kernel);
  }

  std::mt19937 rng_;
  KernelGroup group_;
  std::vector<Floats> arrays_;
  std::vector<bool> written_;
  std::vector<int> passed_;  // From one stage to the next.
};

// The parameter is the best of Highway's targets that may be chosen.
class RandomKernels : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override {
    if ((hwy::SupportedTargets() & GetParam()) == 0) {
      GTEST_SKIP();
    }
    hwy::DisableTargets(GetParam() - 1);
  }
  void TearDown() override { hwy::DisableTargets(0); }
};

TEST_P(RandomKernels, Alone) {
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    RandomGroup group(seed);
    group.add_stage(group.loops(seed % 5, seed % 7 == 0 ? 60'000 : 3000), false,
                    false);
    group.check(1, 1 + seed % 3);
  }
}

TEST_P(RandomKernels, RowByRow) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    RandomGroup group(seed);
    Shape loops = group.loops(1 + seed % 3, seed % 4 == 0 ? 30'000 : 8000);
    const int64_t rows = loops[0];
    loops[0] *= 1 + group.pick(2);
    for (int stage = 0; stage < 3; ++stage) {
      group.add_stage(loops, true, stage > 0);
    }
    group.check(rows, 1 + static_cast<int>(group.pick(3)));
  }
}

TEST_P(RandomKernels, InBatches) {
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    RandomGroup group(seed);
    for (int chain = 0; chain < (seed % 6 == 0 ? 40 : 3); ++chain) {
      const Shape loops =
          group.loops(group.pick(3), seed % 2 == 0 ? 8000 : 100);
      for (int64_t stage = 0, count = 1 + group.pick(2); stage < count;
           ++stage) {
        group.add_stage(loops, false, stage > 0);
      }
    }
    group.check(1, 3);
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, RandomKernels,
                         testing::Values(HWY_AVX3, HWY_AVX2, HWY_SSE2),
                         [](const auto& target) {
                           return hwy::TargetName(target.param);
                         });

}  // namespace
}  // namespace tandem::test
