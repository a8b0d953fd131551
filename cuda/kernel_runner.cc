#include "cuda/kernel_runner.h"

#include <cstring>
#include <optional>
#include <utility>

#include "cuda/print_kernel.h"

namespace tandem::internal::cuda {
namespace {

// A sweep at one width.
class Variant {
 public:
  // A run has `pointer_count` pointers. Those of partial results follow them.
  Variant(Gpu& gpu, const Sweep& sweep, int width, int pointer_count,
          bool may_split = true)
      : gpu_(gpu),
        tiling_(sweep.kernel, width,
                may_split ? gpu.stream.properties().multiprocessors : 0),
        printed_(print_kernel(sweep, tiling_, pointer_count)),
        function_(gpu.functions.find(printed_.source)) {
    if (tiling_.grid.y > 1) {
      combining_ = std::make_unique<Variant>(
          gpu,
          combining_sweep(sweep, tiling_.grid.y, tiling_.results,
                          pointer_count),
          1, pointer_count + tiling_.reductions, /*may_split=*/false);
    }
  }

  void run(std::span<void* const> pointers) const {
    if (combining_ == nullptr) {
      return submit(pointers);
    }
    const int64_t bytes = tiling_.grid.y * tiling_.results * sizeof(int64_t);
    const Buffer partials(gpu_.memory.allocator(), tiling_.reductions * bytes);
    std::vector<void*> all(pointers.begin(), pointers.end());
    for (int i = 0; i < tiling_.reductions; ++i) {
      all.push_back(partials.data() + i * bytes);
    }
    submit(all);
    combining_->submit(all);
  }

 private:
  void submit(std::span<void* const> pointers) const {
    KernelLaunch launch{function_, tiling_.grid, tiling_.block,
                        printed_.arguments};
    for (const auto& [argument, operand, scalar_bytes, writes] :
         printed_.slots) {
      if (scalar_bytes > 0) {
        std::memcpy(&launch.arguments[argument], pointers[operand],
                    scalar_bytes);
      } else if (operand < std::ssize(pointers)) {
        launch.arguments[argument] = word_of(pointers[operand]);
        launch.footprint.push_back({pointers[operand], writes});
      }
    }
    gpu_.stream.submit(std::move(launch));
  }

  Gpu& gpu_;
  Tiling tiling_;
  PrintedKernel printed_;
  CUfunction function_;
  std::unique_ptr<Variant> combining_;
};

class KernelRunner final : public Executable {
 public:
  KernelRunner(Gpu& gpu, const Kernel& kernel) : gpu_(gpu) {
    for (Sweep& sweep : split_into_sweeps(kernel)) {
      const int width = widest(sweep);
      stages_.push_back({std::move(sweep), width});
    }
  }

  // Only the addresses tell which width can run, so each is compiled on demand.
  void run(std::span<void* const> operands) const override {
    const Stream::Lock lock = gpu_.stream.lock();
    for (Stage& stage : stages_) {
      const bool wide =
          stage.width > 1 && is_aligned(stage.sweep, stage.width, operands);
      std::optional<Variant>& variant = wide ? stage.wide : stage.narrow;
      if (!variant) {
        variant.emplace(gpu_, stage.sweep, wide ? stage.width : 1,
                        operands.size());
      }
      variant->run(operands);
    }
  }

 private:
  struct Stage {
    Sweep sweep;
    int width;
    std::optional<Variant> wide, narrow;
  };

  Gpu& gpu_;
  mutable std::vector<Stage> stages_;  // Under the stream's lock.
};

}  // namespace

std::unique_ptr<Executable> prepare_kernel(Gpu& gpu, const Kernel& kernel) {
  return std::make_unique<KernelRunner>(gpu, kernel);
}

}  // namespace tandem::internal::cuda
