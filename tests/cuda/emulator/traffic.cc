#include "tests/cuda/emulator/traffic.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

namespace tandem::internal::cuda::emulator {
namespace {

// The reads, or the writes, through one pointer among a kernel's arguments.
struct Flow {
  auto operator<=>(const Flow&) const = default;

  CUdeviceptr pointer;
  bool writes;
};

struct Traffic {
  void add(const Traffic& more, int64_t times = 1) {
    bytes += times * more.bytes;
    first = std::min(first, more.first);
    end = std::max(end, more.end);
  }

  int64_t bytes = 0;
  CUdeviceptr first = ~CUdeviceptr{0}, end = 0;  // All lie between these.
};

// Gives zeros, forgets what is stored, and notes the addresses.
class HollowMemory final : public ptx::DeviceMemory {
 public:
  explicit HollowMemory(const KernelCall& call)
      : context_(*call.module->context),
        arguments_(call.arguments.begin(), call.arguments.end()) {}

  std::byte* find(uint64_t address, size_t bytes, bool writes) override {
    std::vector<Range>& ranges = writes ? written_ : read_;
    if (!ranges.empty() && ranges.back().second == address) {
      ranges.back().second += bytes;
    } else {
      ranges.emplace_back(address, address + bytes);
    }
    scratch_ = {};
    return scratch_.data();
  }

  // The distinct bytes since the last call.
  std::map<Flow, Traffic> take_traffic() {
    std::map<Flow, Traffic> all;
    for (const bool writes : {false, true}) {
      for (const auto& [first, end] :
           merged(std::exchange(writes ? written_ : read_, {}))) {
        // An index of zeros can lead outside, where a real one would not.
        if (const auto* block = context_.find(first, 1)) {
          all[{pointer_before(first, *block), writes}].add(
              {static_cast<int64_t>(end - first), first, end});
        }
      }
    }
    return all;
  }

 private:
  using Range = std::pair<CUdeviceptr, CUdeviceptr>;

  static std::vector<Range> merged(std::vector<Range> ranges) {
    std::ranges::sort(ranges);
    std::vector<Range> disjoint;
    for (const Range& range : ranges) {
      if (disjoint.empty() || disjoint.back().second < range.first) {
        disjoint.push_back(range);
      }
      disjoint.back().second = std::max(disjoint.back().second, range.second);
    }
    return disjoint;
  }

  // One allocation may hold many tensors. The arguments say where they start.
  CUdeviceptr pointer_before(CUdeviceptr address,
                             const Context::Allocation& block) const {
    const auto above = arguments_.upper_bound(address);
    return above == arguments_.begin()
               ? block.start
               : std::max(*std::prev(above), block.start);
  }

  const Context& context_;
  std::set<CUdeviceptr> arguments_;
  std::vector<Range> read_, written_;
  std::array<std::byte, 32> scratch_;  // The widest access is four doubles.
};

struct BlockSample {
  bool is_like(const BlockSample& other) const {
    return std::ranges::equal(traffic | std::views::keys,
                              other.traffic | std::views::keys);
  }

  ptx::InstructionCounts instructions;
  std::map<Flow, Traffic> traffic;
};

class Sampler {
 public:
  explicit Sampler(const KernelCall& call)
      : blocks_(call.blocks.count()),
        memory_(call),
        interpreter_(call.module->program(), dry_run_of(call), memory_) {}

  // By block. Each stands for itself and the blocks up to the next.
  std::map<int64_t, BlockSample> sample() && {
    // The larger the blocks, the fewer of them are interpreted.
    const int64_t strata = std::clamp<int64_t>(
        kInstructionBudget / std::max<int64_t>(at(0).instructions.all, 1), 2,
        32);
    int64_t previous = 0;
    for (int64_t i = 1; i <= strata; ++i) {
      // Uneven steps do not fall in time with a tensor's rows.
      const double jitter = std::fmod(i * std::numbers::phi, 1.0) - 0.5;
      const int64_t next =
          i == strata ? blocks_ - 1
                      : static_cast<int64_t>(blocks_ * (i + jitter) / strata);
      bisect(previous, next);
      previous = next;
    }
    return std::move(samples_);
  }

 private:
  static constexpr int64_t kInstructionBudget = 500'000;

  static ptx::Grid dry_run_of(const KernelCall& call) {
    ptx::Grid grid = call.grid();
    grid.is_dry_run = true;
    return grid;
  }

  const BlockSample& at(int64_t block) {
    const auto [known, is_new] = samples_.try_emplace(block);
    if (is_new) {
      known->second.instructions = interpreter_.run_block(block);
      known->second.traffic = memory_.take_traffic();
    }
    return known->second;
  }

  // Finds each place between two blocks at which the operands change.
  void bisect(int64_t low, int64_t high) {
    if (!at(low).is_like(at(high)) && high - low > 1) {
      bisect(low, (low + high) / 2);
      bisect((low + high) / 2, high);
    }
  }

  int64_t blocks_;
  HollowMemory memory_;
  ptx::Interpreter interpreter_;
  std::map<int64_t, BlockSample> samples_;
};

// Blocks that together move far more than the range that they span must be
// sharing it. A small excess may only mean that the sample missed its end.
int64_t without_repeats(const Traffic& traffic, const Context& context) {
  const int64_t span = traffic.end - traffic.first;
  return 2 * traffic.bytes >= 3 * span
             ? span
             : std::min<int64_t>(traffic.bytes,
                                 context.find(traffic.first, 1)->bytes);
}

}  // namespace

CountedLaunch estimate(const KernelCall& call) {
  std::map<int64_t, BlockSample> samples;
  try {
    samples = Sampler(call).sample();
  } catch (const Error& error) {
    call.stop(error);
  }
  CountedLaunch launch{.source = call.module->source,
                       .blocks = call.blocks.count(),
                       .threads_per_block = call.threads.count()};
  std::map<Flow, Traffic> totals;
  int64_t next = launch.blocks;
  for (const auto& [block, sample] : samples | std::views::reverse) {
    const int64_t times = std::exchange(next, block) - block;
    launch.instructions += times * sample.instructions.all;
    launch.float64_instructions += times * sample.instructions.float64;
    launch.integer_divisions += times * sample.instructions.integer_divisions;
    for (const auto& [flow, traffic] : sample.traffic) {
      totals[flow].add(traffic, times);
    }
  }
  for (const auto& [flow, traffic] : totals) {
    launch.bytes += without_repeats(traffic, *call.module->context);
  }
  return launch;
}

}  // namespace tandem::internal::cuda::emulator
