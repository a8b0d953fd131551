#include "cuda/codegen/tiling.h"

#include <algorithm>
#include <bit>

#include "cuda/device/sources.h"

namespace tandem::internal::cuda {
namespace {

// A smaller kernel is latency-bound, and gains more from threads than vectors.
constexpr int64_t kMinElementsToWiden = 1024;
constexpr int64_t kBlocksPerMultiprocessor = 4;
constexpr int64_t kTotalsPerSector = 4;  // A 32-byte sector holds 4 doubles.
constexpr int64_t kMinTripsPerThread = 4;
constexpr int64_t kMaxCombiningTrips = 16;

int64_t threads_for(int64_t trips, int64_t most) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(trips, most)));
}

// Calls visit(operand, element size, strides) for each operand that would use
// vector loads or stores: those that are contiguous in the innermost loop.
template <class Visit>
void for_each_dense_operand(const Sweep& sweep, Visit visit) {
  const Kernel& kernel = sweep.kernel;
  for (size_t i = 0; i < kernel.inputs.size(); ++i) {
    const Kernel::Input& input = kernel.inputs[i];
    if (input.source == Kernel::Source::kArray && input.strides.back() == 1) {
      visit(sweep.operands[i], size_of(input.dtype), input.strides);
    }
  }
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    const Kernel::Output& output = kernel.outputs[i];
    if (output.op == Op::kCopy && output.strides.back() == 1) {
      visit(sweep.operands[kernel.inputs.size() + i], size_of(sweep.stored[i]),
            output.strides);
    }
  }
}

}  // namespace

Tiling::Tiling(const Kernel& kernel, int width, int multiprocessors)
    : width(width) {
  const Kernel::Output* reduction = nullptr;
  for (const Kernel::Output& output : kernel.outputs) {
    if (output.op != Op::kCopy) {
      reduction = &output;
      ++reductions;
    }
  }
  results = 1;
  for (int64_t d = 0; d < std::ssize(kernel.loops); ++d) {
    const bool reduces = reduction != nullptr && reduction->strides[d] == 0;
    (reduces ? reduced : kept).push_back(d);
    results *= reduces ? 1 : kernel.loops[d];
  }
  along_rows =
      !reduced.empty() && reduced.back() + 1 == std::ssize(kernel.loops);
  kept_trips = results / (along_rows ? 1 : width);
  reduced_trips = numel(kernel.loops) / width / kept_trips;

  // Each trip waits for memory. So the sweep that combines partial results,
  // which cannot be split, has narrow blocks with many threads to a column.
  const int64_t row = multiprocessors > 0 ? kWarp : kTotalsPerSector;
  const int64_t reducing = threads_for(
      reduced_trips,
      kMaxThreads / (along_rows ? 1 : threads_for(kept_trips, row)));
  const int64_t keeping = std::max(
      threads_for(kept_trips, kMaxThreads / reducing), kWarp / reducing);
  block = {static_cast<unsigned>(along_rows ? reducing : keeping),
           static_cast<unsigned>(along_rows ? keeping : reducing)};
  grid.x = divide_up(kept_trips, keeping);
  grid.y = std::max<int64_t>(
      std::min(kBlocksPerMultiprocessor * multiprocessors / grid.x,
               reduced_trips / (reducing * kMinTripsPerThread)),
      1);
}

Tiling Tiling::of_stage(const Kernel& kernel, int width) {
  Tiling tiling(kernel, width, /*multiprocessors=*/0);
  (tiling.along_rows ? tiling.block.y : tiling.block.x) =
      kMaxThreads / tiling.reducing();
  tiling.grid.x = divide_up(tiling.kept_trips, tiling.keeping());
  return tiling;
}

bool Tiling::can_combine_itself() const {
  return grid.y > 1 && grid.x <= kMaxCombiningBlocks &&
         grid.y <= reducing() * kMaxCombiningTrips;
}

int widest(const Sweep& sweep) {
  const Shape& loops = sweep.kernel.loops;
  if (numel(loops) < kMinElementsToWiden) {
    return 1;
  }
  int64_t largest = 0;
  int64_t distances = loops.back();  // Or-ed, as a width is a power of 2.
  for_each_dense_operand(sweep, [&](int, int64_t size, const Shape& strides) {
    largest = std::max<int64_t>({largest, size, 4});
    for (size_t d = 0; d + 1 < strides.size(); ++d) {
      distances |= strides[d];
    }
  });
  return largest > 0 && distances % (16 / largest) == 0 ? 16 / largest : 1;
}

bool is_aligned(const Sweep& sweep, int width,
                std::span<void* const> pointers) {
  bool aligned = true;
  for_each_dense_operand(sweep, [&](int operand, int64_t size, const Shape&) {
    aligned = aligned && word_of(pointers[operand]) % (size * width) == 0;
  });
  return aligned;
}

}  // namespace tandem::internal::cuda
