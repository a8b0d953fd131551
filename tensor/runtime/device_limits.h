// What the compiler's tuning passes need to know about a device. Each back end
// fills one in, so that no pass asks which device it is on.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "tensor/ir/kernel_group.h"

namespace tandem::internal {

struct DeviceLimits {
  // A value of this size has left the caches once a routine has run.
  int64_t min_uncached_bytes = 0;
  // A kernel of so many instructions still waits for its loads of such values.
  int64_t max_recomputing_instructions = 0;

  // The arithmetic that its products do while the host compiles one op.
  double flops_per_compiled_op = INFINITY;

  // From this size on, an eager op that is made of several fuses them.
  int64_t min_fused_elements = INT64_MAX;

  // A kernel is *small* within both of these: its launch is much of its time.
  int64_t max_small_elements = 0;
  int64_t max_small_cost = 0;  // As `cost_of` counts it.
  // Small kernels wait to share a launch while each input is within the first
  // of these, and all the memory that they keep alive within the second.
  int64_t max_small_input_bytes = 0;
  int64_t max_held_bytes = 0;
  bool batches_updates = false;  // An optimizer's kernels wait at any size.

  // Kernels go row by row if there are this many rows, and none is longer.
  int64_t min_rows = 2;
  int64_t max_row_elements = 0;
  bool reduces_across_rows = false;  // Whether one of them may do that.

  // The ways in which a routine can join them, with the most rows first. Null
  // if none can.
  std::vector<RowCut> (*row_cuts)(const OpSpec& routine) = nullptr;
  int64_t max_weight_elements = 0;  // Of all the routines in one group.
  // A routine starts a group only if its result is this large, and continues
  // one only for an input that is this large.
  int64_t min_routine_result = 0;
  int64_t min_routine_input = 0;

  // The most depth that a kMatmulSum should add up; 0 without that routine.
  int64_t max_merged_depth = 0;
  // What kPackMatrix makes of a matmul's right operand, if packing it ahead
  // would save time. Null without that routine and kPackedMatmul.
  std::optional<OperandType> (*packed_type)(const OpSpec& matmul) = nullptr;

  // Whether this op is a bfloat16 product whose second input and result may be
  // float32, which it then rounds. Null if none is.
  bool (*rounds_float32)(const OpSpec& op) = nullptr;

  // What a matmul's leading dimensions should be a multiple of, or 1 if padding
  // would not pay. Null if it never does.
  int64_t (*leading_multiple)(const OpSpec& matmul) = nullptr;
};

}  // namespace tandem::internal
