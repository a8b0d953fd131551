#include "cuda/codegen/lanes.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace tandem::internal::cuda {
namespace {

constexpr int64_t kPackBytes = 16;
// A smaller kernel is latency-bound, and gains more from threads than vectors.
constexpr int64_t kMinElementsToWiden = 1024;
// In a shorter row, too many of the packs would be partial.
constexpr int64_t kMinPacksInRaggedRow = 16;
constexpr int64_t kMaxBytesOfTotals = 32;  // As reduce_along_y allows.

// An operand that is contiguous in the innermost loop, and so moves in packs.
struct PackedOperand {
  // Whether it comes from memory. One that is broadcast stays in a cache.
  bool streams() const { return std::ranges::count(*strides, 0) == 0; }

  size_t index;  // Into the sweep's operands.
  int64_t element_bytes;
  const Shape* strides;
};

using PackedOperands = absl::InlinedVector<PackedOperand, 16>;

// The inputs, and then the outputs.
PackedOperands packed_operands(const Sweep& sweep) {
  const Kernel& kernel = sweep.kernel;
  PackedOperands all;
  for (size_t i = 0; i < kernel.inputs.size(); ++i) {
    const auto& [source, dtype, strides] = kernel.inputs[i];
    if (source == Kernel::Source::kArray && !strides.empty() &&
        strides.back() == 1) {
      all.push_back({i, size_of(dtype), &strides});
    }
  }
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    const auto& [op, value, strides] = kernel.outputs[i];
    if (op == Op::kCopy && !strides.empty() && strides.back() == 1) {
      all.push_back(
          {kernel.inputs.size() + i, size_of(sweep.stored[i]), &strides});
    }
  }
  return all;
}

}  // namespace

Lanes choose_lanes(const Sweep& sweep, bool are_aligned) {
  const Kernel& kernel = sweep.kernel;
  if (numel(kernel.loops) < kMinElementsToWiden) {
    return {};
  }
  const PackedOperands packed = packed_operands(sweep);
  if (packed.empty()) {
    return {};
  }
  const bool any_streams = std::ranges::any_of(packed, &PackedOperand::streams);
  int64_t width = kPackBytes;
  int64_t distances = kernel.loops.back();  // Or-ed: a width is a power of 2.
  for (const PackedOperand& operand : packed) {
    if (operand.streams() || !any_streams) {
      width = std::min(width, kPackBytes / operand.element_bytes);
    }
    for (size_t d = 0; d + 1 < kernel.loops.size(); ++d) {
      distances |= (*operand.strides)[d];
    }
  }
  // A reduction of columns has a total for each lane.
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    if (const Kernel::Output& output = kernel.outputs[i];
        output.op != Op::kCopy && output.strides.back() != 0) {
      width = std::min<int64_t>(
          width, kMaxBytesOfTotals / size_of(total_dtype(sweep.stored[i])));
    }
  }
  const int64_t fitting =
      are_aligned ? std::min(width, distances & -distances) : 1;
  const bool ragged =
      fitting < width && kernel.loops.back() >= kMinPacksInRaggedRow * width;
  return {static_cast<int>(ragged ? width : fitting), ragged};
}

bool suit_addresses(const Sweep& sweep, Lanes lanes,
                    std::span<void* const> pointers) {
  if (lanes.width == 1 || lanes.ragged) {
    return true;
  }
  return std::ranges::all_of(
      packed_operands(sweep), [&](const PackedOperand& operand) {
        const auto address =
            reinterpret_cast<intptr_t>(pointers[sweep.operands[operand.index]]);
        return address %
                   std::min(lanes.width * operand.element_bytes, kPackBytes) ==
               0;
      });
}

size_t pacing_operand(const Sweep& sweep) {
  return std::ranges::max(packed_operands(sweep), {},
                          [](const PackedOperand& operand) {
                            return std::pair(operand.streams(), operand.index);
                          })
      .index;
}

int count_streamed_inputs(const Sweep& sweep) {
  return static_cast<int>(std::ranges::count_if(
      packed_operands(sweep), [&](const PackedOperand& operand) {
        return operand.streams() && operand.index < sweep.kernel.inputs.size();
      }));
}

}  // namespace tandem::internal::cuda
