#include "cuda/codegen/tiling.h"

#include <algorithm>

#include "cuda/device/sources.h"

namespace tandem::internal::cuda {
namespace {

constexpr int64_t kBlocksPerMultiprocessor = 4;
constexpr int64_t kTotalsPerSector = 8;  // A 32-byte sector holds 8 floats.
constexpr int64_t kMinTripsPerThread = 4;
constexpr int64_t kMaxCombiningTrips = 16;
// About as many threads as the largest GPUs run at once.
constexpr int64_t kManyThreads = 1 << 18;

}  // namespace

Tiling::Tiling(const Kernel& kernel, Lanes lanes, int multiprocessors)
    : lanes(lanes), trips(kernel.loops) {
  const Kernel::Output* reduction = nullptr;
  for (const Kernel::Output& output : kernel.outputs) {
    if (output.op != Op::kCopy) {
      reduction = &output;
      ++reductions;
    }
  }
  for (int64_t d = 0; d < std::ssize(kernel.loops); ++d) {
    const bool reduces = reduction != nullptr && reduction->strides[d] == 0;
    (reduces ? reduced : kept).push_back(d);
    results *= reduces ? 1 : kernel.loops[d];
  }
  along_rows =
      !reduced.empty() && reduced.back() + 1 == std::ssize(kernel.loops);
  if (!trips.empty()) {
    trips.back() = divide_up(
        trips.back() + (shifts_packs() ? lanes.width - 1 : 0), lanes.width);
  }
  for (const int64_t loop : kept) {
    kept_trips *= trips[loop];
  }
  reduced_trips = numel(trips) / kept_trips;

  // Each trip waits for memory. So the sweep that combines partial results,
  // which cannot be split, has narrow blocks with many threads to a column.
  const int64_t row = multiprocessors > 0 ? kWarp : kTotalsPerSector;
  int64_t reducing = threads_for(
      reduced_trips,
      kMaxThreads / (along_rows ? 1 : threads_for(kept_trips, row)));
  // Where threads abound, each does a few trips for the cost of combining.
  while (along_rows && reducing > kWarp &&
         reduced_trips < reducing * kMinTripsPerThread &&
         kept_trips * reducing > kManyThreads) {
    reducing /= 2;
  }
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

Tiling Tiling::of_stage(const Kernel& kernel, Lanes lanes, int64_t parts) {
  Tiling tiling(kernel, lanes, /*multiprocessors=*/0);
  int64_t reducing = tiling.reducing();
  if (parts > 0 && tiling.along_rows && tiling.reduced_trips > kWarp) {
    // The block's rows are side by side, each with a warp at least.
    const int64_t rows = divide_up(tiling.kept_trips, parts);
    reducing =
        threads_for(tiling.reduced_trips,
                    kMaxThreads / threads_for(rows, kMaxThreads / kWarp));
  }
  const auto across = static_cast<unsigned>(reducing);
  const auto other = static_cast<unsigned>(kMaxThreads / reducing);
  tiling.block =
      tiling.along_rows ? Extent{across, other} : Extent{other, across};
  tiling.grid.x = divide_up(tiling.kept_trips, tiling.keeping());
  return tiling;
}

bool Tiling::can_combine_itself() const {
  return grid.y > 1 && grid.x <= kMaxCombiningBlocks &&
         grid.y <= reducing() * kMaxCombiningTrips;
}

}  // namespace tandem::internal::cuda
