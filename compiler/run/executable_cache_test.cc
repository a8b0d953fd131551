#include "compiler/run/executable_cache.h"

#include <functional>
#include <set>
#include <vector>

#include "gtest/gtest.h"

namespace tandem::internal::compiler {
namespace {

// a - b, on 32 by 32 elements.
Kernel difference() {
  const Kernel::Input array{Kernel::Source::kArray, DType::kFloat32, {32, 1}};
  return {{32, 32},
          {array, array},
          {{Op::kSub, DType::kFloat32, {{true, 0}, {true, 1}}}},
          {{Op::kCopy, {false, 0}, {32, 1}}}};
}

TEST(ExecutableCache, SharesEqualKernelsAndNoOthers) {
  const std::vector<std::function<void(Kernel&)>> changes{
      [](Kernel&) {},
      [](Kernel& k) { k.loops[0] = 16; },
      [](Kernel& k) { k.inputs[1].strides[0] = 0; },
      [](Kernel& k) {
        k.inputs[1] = {Kernel::Source::kScalar, DType::kFloat32, {0, 0}};
      },
      [](Kernel& k) { k.instructions[0].op = Op::kDiv; },
      [](Kernel& k) { k.instructions[0].operands[0].index = 1; },
      [](Kernel& k) { k.outputs[0].value.is_input = true; },
      [](Kernel& k) { k.outputs[0].strides = {1, 32}; },
      [](Kernel& k) { k.outputs[0] = {Op::kSum, {false, 0}, {1, 0}}; },
      [](Kernel& k) { k.outputs[0] = {Op::kMax, {false, 0}, {1, 0}}; }};
  ExecutableCache cache(1 << 20);
  std::set<std::shared_ptr<const Executable>> distinct;
  for (int round = 0; round < 2; ++round) {
    for (const auto& change : changes) {
      Kernel kernel = difference();
      change(kernel);
      distinct.insert(cache.prepare(kernel, Device::cpu()));
    }
    EXPECT_EQ(distinct.size(), changes.size());
  }
}

TEST(ExecutableCache, TellsGroupsApartByTheirWiring) {
  KernelGroup group{
      .stages = {{difference(), {0, 1, 3}}, {difference(), {3, 1, 2}}},
      .operands = 3,
      .temporaries = {4096}};
  ExecutableCache cache(1 << 20);
  const auto first = cache.prepare(group, Device::cpu());
  EXPECT_EQ(cache.prepare(group, Device::cpu()), first);
  group.stages[1].pointers = {1, 3, 2};
  const auto second = cache.prepare(group, Device::cpu());
  EXPECT_NE(second, first);
  group.rows = 32;
  EXPECT_NE(cache.prepare(group, Device::cpu()), second);
}

}  // namespace
}  // namespace tandem::internal::compiler
