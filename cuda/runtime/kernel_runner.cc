#include <utility>

#include "cuda/codegen/print_kernel.h"
#include "cuda/control.h"
#include "cuda/executables.h"

namespace tandem::internal::cuda {
namespace {

// What to do with a long reduction.
enum class Splitting { kNever, kInTwoLaunches, kInOneLaunch };

// A sweep compiled for one vector width.
class CompiledSweep {
 public:
  // A run has `pointer_count` pointers. Those of partial results follow them.
  CompiledSweep(Gpu& gpu, const Sweep& sweep, int width, int pointer_count,
                Splitting splitting)
      : gpu_(gpu),
        tiling_(sweep.kernel, width,
                splitting != Splitting::kNever
                    ? gpu.stream.properties().multiprocessors
                    : 0),
        combines_(splitting == Splitting::kInOneLaunch &&
                  tiling_.can_combine_itself()),
        printed_(print_kernel(sweep, tiling_, pointer_count, combines_)),
        function_(gpu.functions.find(printed_.source)) {
    if (tiling_.grid.y > 1 && !combines_) {
      combining_ = std::make_unique<CompiledSweep>(
          gpu,
          combining_sweep(sweep, tiling_.grid.y, tiling_.results,
                          pointer_count),
          1, pointer_count + tiling_.reductions, Splitting::kNever);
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
    submit(all);
    if (combining_ != nullptr) {
      combining_->submit(all);
    }
  }

 private:
  void submit(std::span<void* const> pointers) const {
    KernelLaunch launch{*function_, tiling_.grid, tiling_.block,
                        printed_.arguments};
    printed_.bind(pointers, launch);
    if (combines_) {  // Launches of this kernel share its arrival counters.
      launch.footprint.push_back(written(*function_));
    }
    gpu_.stream.submit(std::move(launch));
  }

  Gpu& gpu_;
  Tiling tiling_;
  bool combines_;
  PrintedKernel printed_;
  Function function_;
  std::unique_ptr<CompiledSweep> combining_;
};

class KernelRunner final : public Executable {
 public:
  KernelRunner(Gpu& gpu, const Kernel& kernel) : gpu_(gpu) {
    for (Sweep& sweep : split_into_sweeps(kernel)) {
      const int width = widest(sweep);
      sweeps_.push_back({std::move(sweep), width});
    }
  }

  // The vector width depends on pointer alignment, so variants compile lazily.
  void run(std::span<void* const> operands) const override {
    const Stream::Lock lock = gpu_.stream.lock();
    const bool in_one = tandem::cuda::settings().single_launch_sums;
    for (SweepVariants& each : sweeps_) {
      const bool wide =
          each.width > 1 && is_aligned(each.sweep, each.width, operands);
      std::unique_ptr<CompiledSweep>& variant =
          each.variants[wide ? 1 : 0][in_one ? 1 : 0];
      if (!variant) {
        variant = std::make_unique<CompiledSweep>(
            gpu_, each.sweep, wide ? each.width : 1, operands.size(),
            in_one ? Splitting::kInOneLaunch : Splitting::kInTwoLaunches);
      }
      variant->run(operands);
    }
  }

 private:
  struct SweepVariants {
    Sweep sweep;
    int width;
    std::unique_ptr<CompiledSweep>
        variants[2][2];  // [is vectorised][single_launch_sums]
  };

  Gpu& gpu_;
  mutable std::vector<SweepVariants> sweeps_;  // Under the stream's lock.
};

}  // namespace

std::unique_ptr<Executable> prepare_kernel(Gpu& gpu, const Kernel& kernel) {
  return std::make_unique<KernelRunner>(gpu, kernel);
}

}  // namespace tandem::internal::cuda
