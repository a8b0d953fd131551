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
  GroupRunner(Gpu& gpu, const KernelGroup& group) : gpu_(gpu), group_(group) {
    // A shared launch indexes its arguments, which GPUs before Volta cannot.
    if (const Properties& card = gpu.stream.properties();
        card.architecture >= 70 && !starves_gpu(group, card.multiprocessors)) {
      for (std::vector<Chain>& chains : deal_into_chains(group)) {
        waves_.push_back({std::move(chains)});
      }
    }
    // Announces the kernels for aligned addresses, which nearly all runs have.
    if (shares_launches()) {
      const std::vector<void*> aligned(group.operands +
                                       group.temporaries.size());
      for (Wave& wave : waves_) {
        find_variant(wave, aligned);
      }
    } else {
      prepare_apart();
    }
  }

  void run(std::span<void* const> operands) const override {
    const Stream::Lock lock = gpu_.stream.lock();
    const bool shares = shares_launches();
    std::vector<void*> pointers(operands.begin(), operands.end());
    std::deque<Buffer> temporaries;
    for (const int64_t bytes : group_.temporaries) {
      pointers.push_back(
          shares && stays_on_chip(static_cast<int>(pointers.size()))
              ? nullptr
              : temporaries.emplace_back(gpu_.memory.allocator(), bytes)
                    .data());
    }
    if (!shares) {
      return run_apart(pointers);
    }
    // Do all that can fail before the first launch, which may write in place.
    std::vector<KernelLaunch> ready;
    ready.reserve(waves_.size());
    for (Wave& wave : waves_) {
      const CompiledWave& variant = find_variant(wave, pointers);
      ready.push_back(variant.shared.bind(variant.function.get(), pointers));
    }
    for (KernelLaunch& launch : ready) {
      gpu_.stream.submit(std::move(launch));
    }
  }

 private:
  struct CompiledWave {
    SharedLaunch shared;
    LazyFunction function;
  };

  struct Wave {
    std::vector<Chain> chains;
    // Keyed by which links have addresses that suit their lanes.
    std::map<std::vector<bool>, CompiledWave> variants;
  };

  bool shares_launches() const {
    const tandem::cuda::Settings settings = tandem::cuda::settings();
    return !waves_.empty() &&
           (group_.rows > 1 ? settings.row_fusion : settings.shared_launches);
  }

  // Only a group of rows that fits in one launch has such temporaries, and that
  // is a single chain.
  bool stays_on_chip(int pointer) const {
    return waves_[0].chains[0].on_chip.contains(pointer);
  }

  const CompiledWave& find_variant(Wave& wave,
                                   std::span<void* const> pointers) const {
    std::vector<bool> aligned;
    for (const Chain& chain : wave.chains) {
      for (const auto& [sweep, lanes] : chain.links) {
        aligned.push_back(suit_addresses(sweep, lanes, pointers));
      }
    }
    if (const auto found = wave.variants.find(aligned);
        found != wave.variants.end()) {
      return found->second;
    }
    std::vector<Chain> chains = wave.chains;
    auto is_aligned = aligned.begin();
    for (Chain& chain : chains) {
      for (auto& [sweep, lanes] : chain.links) {
        lanes = *is_aligned++ ? lanes : choose_lanes(sweep, false);
      }
    }
    SharedLaunch shared(chains);
    LazyFunction function(gpu_.functions, shared.source());
    return wave.variants
        .emplace(aligned, CompiledWave{std::move(shared), std::move(function)})
        .first->second;
  }

  // A launch for each stage, for when the group cannot share one.
  void prepare_apart() const {
    while (apart_.size() < group_.stages.size()) {
      apart_.push_back(
          prepare_kernel(gpu_, group_.stages[apart_.size()].kernel));
    }
  }

  void run_apart(std::span<void* const> pointers) const {
    prepare_apart();
    for (size_t i = 0; i < apart_.size(); ++i) {
      std::vector<void*> own;
      for (const int number : group_.stages[i].pointers) {
        own.push_back(pointers[number]);
      }
      apart_[i]->run(own);
    }
  }

  Gpu& gpu_;
  KernelGroup group_;
  // These two change under the stream's lock.
  mutable std::vector<Wave> waves_;
  mutable std::vector<std::unique_ptr<Executable>> apart_;
};

}  // namespace

std::unique_ptr<Executable> prepare_group(Gpu& gpu, const KernelGroup& group) {
  return std::make_unique<GroupRunner>(gpu, group);
}

}  // namespace tandem::internal::cuda
