#include <algorithm>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "cuda/codegen/shared_launch.h"
#include "cuda/control.h"
#include "cuda/executables.h"

namespace tandem::internal::cuda {
namespace {

// With fewer rows than multiprocessors, a row longer than this is better split
// across blocks than given to one.
constexpr int64_t kMaxUnsplitRow = 8192;

bool starves_gpu(const KernelGroup& group, int multiprocessors) {
  return group.rows > 1 && group.rows < multiprocessors &&
         std::ranges::any_of(
             group.stages,
             [&](const KernelGroup::Stage& stage) {
               return numel(stage.kernel.loops) / group.rows > kMaxUnsplitRow;
             });
}

class GroupRunner final : public Executable {
 public:
  GroupRunner(Gpu& gpu, const KernelGroup& group)
      : gpu_(gpu),
        temporaries_(group.temporaries),
        setting_(group.rows > 1 ? &tandem::cuda::Settings::row_fusion
                                : &tandem::cuda::Settings::shared_launches) {
    for (const KernelGroup::Stage& stage : group.stages) {
      stages_.push_back({prepare_kernel(gpu, stage.kernel), stage.pointers});
    }
    // Before Volta a kernel takes only 4 KB of arguments.
    if (const Properties& card = gpu.stream.properties();
        card.architecture >= 70 && !starves_gpu(group, card.multiprocessors)) {
      for (std::vector<Chain>& chains : deal_into_chains(group)) {
        waves_.push_back({std::move(chains)});
      }
    }
  }

  void run(std::span<void* const> operands) const override {
    const Stream::Lock lock = gpu_.stream.lock();
    std::vector<void*> pointers(operands.begin(), operands.end());
    std::deque<Buffer> temporaries;
    for (const int64_t bytes : temporaries_) {
      pointers.push_back(
          temporaries.emplace_back(gpu_.memory.allocator(), bytes).data());
    }
    if (waves_.empty() || !(tandem::cuda::settings().*setting_)) {
      return run_apart(pointers);
    }
    // Do all that can fail before the first launch, which may write in place.
    std::vector<KernelLaunch> ready;
    ready.reserve(waves_.size());
    for (Wave& wave : waves_) {
      const CompiledWave& variant = find_variant(wave, pointers);
      ready.push_back(variant.shared.bind(*variant.function, pointers));
    }
    for (KernelLaunch& launch : ready) {
      gpu_.stream.submit(std::move(launch));
    }
  }

 private:
  // A stage with a launch of its own, for when the group cannot share one.
  struct LoneKernel {
    std::unique_ptr<Executable> kernel;
    std::vector<int> pointers;
  };

  struct CompiledWave {
    SharedLaunch shared;
    Function function;
  };

  struct Wave {
    std::vector<Chain> chains;
    // Keyed by which links have addresses too misaligned for their width.
    std::map<std::vector<bool>, CompiledWave> variants;
  };

  const CompiledWave& find_variant(Wave& wave,
                                   std::span<void* const> pointers) const {
    std::vector<bool> narrow;
    for (const Chain& chain : wave.chains) {
      for (const auto& [sweep, width] : chain.links) {
        narrow.push_back(width > 1 && !is_aligned(sweep, width, pointers));
      }
    }
    if (const auto found = wave.variants.find(narrow);
        found != wave.variants.end()) {
      return found->second;
    }
    std::vector<Chain> chains = wave.chains;
    auto is_narrow = narrow.begin();
    for (Chain& chain : chains) {
      for (Chain::Link& link : chain.links) {
        link.width = *is_narrow++ ? 1 : link.width;
      }
    }
    SharedLaunch shared(chains);
    const Function function = gpu_.functions.find(shared.source());
    return wave.variants
        .emplace(narrow, CompiledWave{std::move(shared), function})
        .first->second;
  }

  void run_apart(std::span<void* const> pointers) const {
    for (const LoneKernel& stage : stages_) {
      std::vector<void*> own;
      own.reserve(stage.pointers.size());
      for (const int number : stage.pointers) {
        own.push_back(pointers[number]);
      }
      stage.kernel->run(own);
    }
  }

  Gpu& gpu_;
  std::vector<int64_t> temporaries_;
  bool tandem::cuda::Settings::* setting_;
  std::vector<LoneKernel> stages_;
  mutable std::vector<Wave> waves_;  // Under the stream's lock.
};

}  // namespace

std::unique_ptr<Executable> prepare_group(Gpu& gpu, const KernelGroup& group) {
  return std::make_unique<GroupRunner>(gpu, group);
}

}  // namespace tandem::internal::cuda
