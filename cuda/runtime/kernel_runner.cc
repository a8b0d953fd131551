#include <algorithm>
#include <utility>

#include "cuda/codegen/print_kernel.h"
#include "cuda/control.h"
#include "cuda/executables.h"

namespace tandem::internal::cuda {
namespace {

// What to do with a long reduction.
enum class Splitting { kNever, kInTwoLaunches, kInOneLaunch };

// A sweep compiled for one choice of lanes.
class CompiledSweep {
 public:
  // A run has `pointer_count` pointers. Those of partial results follow them.
  CompiledSweep(Gpu& gpu, const Sweep& sweep, Lanes lanes, int pointer_count,
                Splitting splitting)
      : gpu_(gpu),
        tiling_(sweep.kernel, lanes,
                splitting != Splitting::kNever
                    ? gpu.stream.properties().multiprocessors
                    : 0),
        combines_(splitting == Splitting::kInOneLaunch &&
                  tiling_.can_combine_itself()),
        printed_(print_kernel(sweep, tiling_, pointer_count, combines_)),
        function_(gpu.functions, std::exchange(printed_.source, {})) {
    if (tiling_.grid.y > 1 && !combines_) {
      combining_ = std::make_unique<CompiledSweep>(
          gpu,
          combining_sweep(sweep, tiling_.grid.y, tiling_.results,
                          pointer_count),
          Lanes{}, pointer_count + tiling_.reductions, Splitting::kNever);
    }
  }

  void run(std::span<void* const> pointers) const {
    if (tiling_.grid.y == 1) {
      return submit(pointers);
    }
    const int64_t bytes = tiling_.grid.y * tiling_.results * sizeof(int64_t);
    const Buffer partials(gpu_.memory.allocator(), tiling_.reductions * bytes);
    std::vector<void*> all(pointers.begin(), pointers.end());
    for (int i = 0; i < tiling_.reductions; ++i) {
      all.push_back(partials.data() + i * bytes);
    }
    if (combining_ == nullptr) {
      return submit(all);
    }
    combining_->function_.get();  // It may fail, and the first writes in place.
    submit(all);
    combining_->submit(all);
  }

 private:
  void submit(std::span<void* const> pointers) const {
    KernelLaunch launch{function_.get(), tiling_.grid, tiling_.block,
                        printed_.arguments};
    printed_.bind(pointers, launch);
    if (combines_) {  // Launches of this kernel share its arrival counters.
      launch.footprint.push_back(written(function_.get()));
    }
    gpu_.stream.submit(std::move(launch));
  }

  Gpu& gpu_;
  Tiling tiling_;
  bool combines_;
  PrintedKernel printed_;
  LazyFunction function_;
  std::unique_ptr<CompiledSweep> combining_;
};

class KernelRunner final : public Executable {
 public:
  KernelRunner(Gpu& gpu, const Kernel& kernel)
      : gpu_(gpu),
        pointer_count_(static_cast<int>(
            std::ssize(kernel.inputs) + std::ssize(kernel.outputs) -
            std::ranges::count(kernel.inputs, Kernel::Source::kIndex,
                               &Kernel::Input::source))) {
    for (Sweep& sweep : split_into_sweeps(kernel)) {
      const Lanes lanes = choose_lanes(sweep);
      // Nearly all runs have aligned addresses, so that variant is announced.
      variant_of(sweeps_.emplace_back(std::move(sweep), lanes),
                 /*aligned=*/true);
    }
  }

  void run(std::span<void* const> operands) const override {
    const Stream::Lock lock = gpu_.stream.lock();
    for (SweepVariants& each : sweeps_) {
      variant_of(each, suit_addresses(each.sweep, each.lanes, operands))
          .run(operands);
    }
  }

 private:
  struct SweepVariants {
    Sweep sweep;
    Lanes lanes;
    // [is aligned][single_launch_sums]
    std::unique_ptr<CompiledSweep> variants[2][2];
  };

  const CompiledSweep& variant_of(SweepVariants& each, bool aligned) const {
    const bool in_one = tandem::cuda::settings().single_launch_sums;
    std::unique_ptr<CompiledSweep>& variant =
        each.variants[aligned ? 1 : 0][in_one ? 1 : 0];
    if (!variant) {
      variant = std::make_unique<CompiledSweep>(
          gpu_, each.sweep, choose_lanes(each.sweep, aligned), pointer_count_,
          in_one ? Splitting::kInOneLaunch : Splitting::kInTwoLaunches);
    }
    return *variant;
  }

  Gpu& gpu_;
  int pointer_count_;
  mutable std::vector<SweepVariants> sweeps_;  // Under the stream's lock.
};

}  // namespace

std::unique_ptr<Executable> prepare_kernel(Gpu& gpu, const Kernel& kernel) {
  return std::make_unique<KernelRunner>(gpu, kernel);
}

}  // namespace tandem::internal::cuda
