#include "compiler/passes/tuning/row_access.h"

#include <algorithm>

#include "compiler/passes/tuning/stages.h"
#include "tensor/ir/routine_rows.h"

namespace tandem::internal::compiler {
namespace {

constexpr int64_t kMinEpilogueElements = 1 << 16;

// A reduction must be either within rows or across all of them. On a GPU each
// block has rows of its own, so there it must be within.
std::vector<RowAccess> of_kernel(const Task& task, const Kernel& kernel,
                                 const std::vector<Value>& values) {
  if (kernel.loops.empty()) {
    return {};
  }
  const auto touch = [&](const ValueRef& ref, const Shape& strides) {
    return RowAccess::Touch{
        ref.value, ref.is_whole() && keeps_rows_apart(kernel.loops, strides,
                                                      values[ref.value].size)};
  };
  RowAccess access{kernel.loops[0], numel(kernel.loops)};
  for_each_read(task, kernel, [&](const ValueRef& ref, int input) {
    access.reads.push_back(touch(ref, kernel.inputs[input].strides));
  });
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    const auto& [op, result, strides] = kernel.outputs[i];
    access.writes.push_back(touch(task.outputs[i].ref, strides));
    const bool sums_rows = strides[0] == 0 && device_of(task, values).is_cpu();
    if (op != Op::kCopy && !sums_rows && !access.writes.back().by_rows) {
      return {};
    }
  }
  return {access};
}

RowAccess of_routine(const Task& task, const RowCut& cut,
                     const std::vector<Value>& values) {
  const auto touch = [&](const ValueRef& ref, int64_t step) {
    return RowAccess::Touch{
        ref.value, ref.is_whole() && cut.rows * step == values[ref.value].size};
  };
  return {cut.rows,
          cut.rows * std::ranges::max(cut.steps),
          {touch(task.inputs[0], cut.steps[0]),
           touch(task.inputs[1], cut.steps[1])},
          {touch(task.outputs[0].ref, cut.steps[2])},
          cut.sums()          ? numel(task.outputs[0].shape)
          : cut.steps[1] == 0 ? numel(task.routine.inputs[1].layout.shape)
                              : 0};
}

}  // namespace

std::vector<RowAccess> row_accesses(const Task& task,
                                    const std::vector<Value>& values) {
  if (!can_be_stage(task, values)) {
    return {};
  }
  if (task.kernel) {
    return of_kernel(task, *task.kernel, values);
  }
  std::vector<RowAccess> accesses;
  for (const RowCut& cut : row_cuts(task.routine)) {
    accesses.push_back(of_routine(task, cut, values));
  }
  return accesses;
}

bool gains_from_epilogue(const Task& routine,
                         const std::vector<Value>& values) {
  if (values[routine.outputs[0].ref.value].size < kMinEpilogueElements) {
    return false;
  }
  const std::vector<RowAccess> accesses = row_accesses(routine, values);
  return !accesses.empty() && accesses[0].writes[0].by_rows;
}

}  // namespace tandem::internal::compiler
