// The heavy routines of well-known models have enough equal parts for many
// threads. benchmarks/division.cc measures whole steps.
#include <functional>
#include <vector>

#include "gtest/gtest.h"
#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/process/team.h"
#include "tensor/cpu/routines.h"
#include "tests/cpu/convolution.h"
#include "tests/cpu/teams.h"

namespace tandem::test {
namespace {

namespace cpu = internal::cpu;
using internal::Op;
using internal::OpSpec;

// Counts the threads that one of a routine's parallel loops would keep busy. No
// part runs, so the routine needs no operands.
void expect_division(const OpSpec& spec, auto prepare, size_t loop = 0) {
  for (const int threads : {8, 16, 64}) {
    std::vector<double> busy;
    const auto count = [&](int parts, int64_t items, auto /*run*/) {
      const int64_t longest = (items + parts - 1) / parts;
      busy.push_back(static_cast<double>(items) / static_cast<double>(longest));
    };
    const cpu::PartRunner runner = count;
    run_with({threads}, [&] {
      cpu::part_runner = &runner;
      prepare(spec)->run(
          std::vector<void*>(spec.inputs.size() + spec.outputs.size()));
      cpu::part_runner = nullptr;
    });
    EXPECT_GE(loop < busy.size() ? busy[loop] : 1, 0.75 * threads)
        << spec.dtype << " " << info(spec.op).name << " of "
        << spec.inputs[0].layout.shape << " and " << spec.inputs[1].layout.shape
        << " on " << threads;
  }
}

TEST(Division, OfMatmulsAndDirectConvolutions) {
  for (const ConvLayer& layer : {ConvLayer{{256, 768, 1, 1}, 768, {1}},
                                 ConvLayer{{784, 384, 1, 1}, 384, {1}},
                                 ConvLayer{{4, 64, 56, 56}, 256, {1}},
                                 ConvLayer{{4, 512, 7, 7}, 512, {3, 1, 1}},
                                 ConvLayer{{32, 256, 8, 8}, 512, {4, 2, 1}}}) {
    for (const Op op : kConvOps) {
      expect_division(layer.spec(op, DType::kFloat32, false),
                      cpu::prepare_conv);
      expect_division(layer.spec(op, DType::kBFloat16), [](const OpSpec& spec) {
        return prepare_gathered_conv(cpu::ConvProblem(spec));
      });
    }
  }
}

TEST(Division, OfWinograds3x3) {
  for (const ConvLayer& layer : {ConvLayer{{8, 256, 16, 16}, 256, {3, 1, 1}},
                                 ConvLayer{{8, 128, 32, 32}, 128, {3, 1, 1}},
                                 ConvLayer{{4, 64, 56, 56}, 64, {3, 1, 1}}}) {
    for (const Op op : kConvOps) {
      const auto prepare = [](const OpSpec& spec) {
        return prepare_winograd_3x3_conv(cpu::ConvProblem(spec));
      };
      // The other two transform the weights first.
      expect_division(layer.spec(op), prepare,
                      op == Op::kConvWeightGrad ? 0 : 1);
    }
  }
}

TEST(Division, OfAttention) {
  for (const Shape& shape : {Shape{4, 6, 196, 64}, Shape{1, 12, 1024, 64}}) {
    const internal::OperandType heads{.layout = internal::row_major(shape)};
    expect_division({Op::kAttention,
                     DType::kFloat32,
                     internal::Attributes::of(internal::AttentionAttributes()),
                     {heads, heads, heads},
                     {heads, heads}},
                    cpu::prepare_attention);
  }
}

}  // namespace
}  // namespace tandem::test
