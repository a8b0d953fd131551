#include "cuda/codegen/shared_launch.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/substitute.h"
#include "cuda/device/sources.h"

namespace tandem::internal::cuda {
namespace {

// One block does a kernel of this size in about the time of a launch.
constexpr int64_t kMaxTinyElements = 2048;
// A block's share of a chain of rows, unless one row is longer. It is the
// smaller while there would be too few blocks to fill a GPU.
constexpr int64_t kMinElementsPerBlock = 1024, kMaxElementsPerBlock = 8192;
constexpr int64_t kEnoughBlocks = 1024;
// With the reductions' own, this is within the 48 KiB that any GPU allows.
constexpr int64_t kMaxSharedBytes = 32 << 10;
// CUDA 12.1 raised the limit on a kernel's arguments from 4 KiB, but some of
// its drivers crash on a graph's node that has more.
constexpr size_t kMaxWords = 512;
constexpr size_t kWordsPerStep = 4;

// The arguments start with the step count and a table of steps, sorted by
// block. Each has its first block, end block, kind, and argument offset.
constexpr char kDispatch[] = R"(
struct Given {
  Int64 words[$0];
};

extern "C" __global__ void __launch_bounds__(kMaxThreads, 1)
kernel(const __grid_constant__ Given a) {
  $2
  const int count = int(a.words[0]);
  int first = 0;
  for (int last = count - 1; first < last;) {
    const int middle = (first + last) / 2;
    if (a.words[2 + 4 * middle] <= blockIdx.x) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  for (int i = first; i < count && a.words[1 + 4 * i] <= blockIdx.x; ++i) {
    if (i > first) {
      __syncthreads();
    }
    const unsigned block = blockIdx.x - unsigned(a.words[1 + 4 * i]);
    const void* own = a.words + a.words[4 + 4 * i];
    switch (a.words[3 + 4 * i]) {
$1    }
  }
}
)";

std::vector<Chain::Link> links_of(const KernelGroup::Stage& stage) {
  std::vector<Chain::Link> links;
  for (Sweep& sweep : split_into_sweeps(stage.kernel)) {
    for (int& operand : sweep.operands) {
      operand = operand < 0 ? operand : stage.pointers[operand];
    }
    const Lanes lanes = choose_lanes(sweep);
    links.push_back({std::move(sweep), lanes});
  }
  return links;
}

// An upper bound on the words of arguments that a chain takes, for any lanes.
size_t words_of(const Chain& chain) {
  constexpr size_t kSizes = 4;  // Of a stage, beside one for each loop.
  size_t words = 0;
  for (const auto& [sweep, lanes] : chain.links) {
    std::vector<Shape> strides;
    const auto note = [&](const Shape& own) {
      if (std::ranges::count(strides, own) == 0) {
        strides.push_back(own);
      }
    };
    for (const Kernel::Input& input : sweep.kernel.inputs) {
      if (input.source != Kernel::Source::kScalar) {
        note(input.strides);
      }
    }
    for (const Kernel::Output& output : sweep.kernel.outputs) {
      note(output.strides);
    }
    words += kWordsPerStep + kSizes +
             sweep.kernel.loops.size() * (1 + strides.size());
    for (const int operand : sweep.operands) {
      words += chain.on_chip.contains(operand) ? 2 : 1;
    }
  }
  return words;
}

// Assigns sweeps to chains and *waves* (successive launches). A tiny sweep
// joins the chains of the tiny sweeps that it reads; other dependences put it
// in a later wave. A stage's sweeps stay ordered: the last may write in place.
class Dealer {
 public:
  void add(Chain::Link link, const std::vector<int>& earlier) {
    const bool is_tiny = numel(link.sweep.kernel.loops) <= kMaxTinyElements;
    int wave = 0;
    for (const int other : earlier) {
      const bool chains = is_tiny && items_[other].is_tiny;
      wave = std::max(wave, items_[other].wave + (chains ? 0 : 1));
    }
    const int self = count();
    items_.push_back({std::move(link), is_tiny, wave, self});
    for (const int other : earlier) {
      if (items_[other].wave == wave) {
        items_[leader_of(other)].leader = self;
      }
    }
  }

  int count() const { return static_cast<int>(items_.size()); }

  std::vector<std::vector<Chain>> finish() && {
    std::map<int, std::map<int, Chain>> waves;
    for (int i = 0; i < count(); ++i) {
      waves[items_[i].wave][leader_of(i)].links.push_back(
          std::move(items_[i].link));
    }
    std::vector<std::vector<Chain>> all;
    for (auto& [wave, chains] : waves) {
      std::vector<Chain>& list = all.emplace_back();
      for (auto& [leader, chain] : chains) {
        list.push_back(std::move(chain));
      }
    }
    return all;
  }

 private:
  struct Item {
    Chain::Link link;
    bool is_tiny;
    int wave;
    int leader;  // Union-find parent: a later item of its chain, or itself.
  };

  int leader_of(int item) const {
    while (items_[item].leader != item) {
      item = items_[item].leader;
    }
    return item;
  }

  std::vector<Item> items_;
};

std::vector<std::vector<Chain>> deal_into_waves(const KernelGroup& group) {
  Dealer dealer;
  std::map<int, int> writers;  // By pointer.
  for (const KernelGroup::Stage& stage : group.stages) {
    const auto inputs =
        std::span(stage.pointers)
            .first(stage.pointers.size() - stage.kernel.outputs.size());
    std::vector<int> earlier;
    for (const int input : inputs) {
      if (const auto found = writers.find(input); found != writers.end()) {
        earlier.push_back(found->second);
      }
    }
    for (Chain::Link& link : links_of(stage)) {
      dealer.add(std::move(link), earlier);
      earlier = {dealer.count() - 1};
    }
    for (const int output : std::span(stage.pointers).subspan(inputs.size())) {
      writers[output] = dealer.count() - 1;
    }
  }
  return std::move(dealer).finish();
}

// Splits a kernel's only loop in two, so that no pack straddles two rows.
void separate_rows(Kernel& kernel, int64_t rows) {
  if (kernel.loops.size() > 1 || kernel.loops[0] == rows) {
    return;
  }
  const int64_t length = kernel.loops[0] / rows;
  const auto split = [&](Shape& strides) {
    strides = {strides[0] * length, strides[0]};
  };
  kernel.loops = {rows, length};
  for (Kernel::Input& input : kernel.inputs) {
    split(input.strides);
  }
  for (Kernel::Output& output : kernel.outputs) {
    split(output.strides);
  }
}

// Chooses how many rows a block takes, and gives it room in shared memory for
// its rows of as many temporaries as fit.
void share_out_rows(const KernelGroup& group, Chain& chain) {
  int64_t elements = 1;
  for (const KernelGroup::Stage& stage : group.stages) {
    elements = std::max(elements, numel(stage.kernel.loops));
  }
  const int64_t share = std::clamp(elements / kEnoughBlocks,
                                   kMinElementsPerBlock, kMaxElementsPerBlock);
  int64_t rows =
      std::clamp<int64_t>(share / (elements / group.rows), 1, group.rows);

  struct Row {
    int pointer;
    int64_t bytes, elements;
  };
  std::vector<Row> kept;
  const auto bytes_for = [&](int64_t count) {
    int64_t total = 0;
    for (const Row& row : kept) {
      total += padded_to(row.bytes * count, 16);
    }
    return total;
  };
  for (const auto& [sweep, lanes] : chain.links) {
    for (size_t i = 0; i < sweep.stored.size(); ++i) {
      const int pointer = sweep.operands[sweep.kernel.inputs.size() + i];
      if (pointer < group.operands) {
        continue;
      }
      const int64_t bytes =
          group.temporaries[pointer - group.operands] / group.rows;
      kept.push_back({pointer, bytes, bytes / size_of(sweep.stored[i])});
      if (bytes_for(1) > kMaxSharedBytes) {
        kept.pop_back();
      }
    }
  }
  rows = static_cast<int64_t>(std::bit_floor<uint64_t>(rows));
  while (bytes_for(rows) > kMaxSharedBytes) {
    rows /= 2;
  }
  chain.rows_per_block = rows;
  for (const Row& row : kept) {
    chain.on_chip[row.pointer] = {chain.shared_bytes, row.elements * rows};
    chain.shared_bytes += padded_to(row.bytes * rows, 16);
  }
}

Chain chain_of_rows(const KernelGroup& group) {
  Chain chain{.rows = group.rows};
  for (KernelGroup::Stage stage : group.stages) {
    separate_rows(stage.kernel, group.rows);
    for (Chain::Link& link : links_of(stage)) {
      if (link.sweep.kernel.loops.size() == 1) {
        link.lanes = {};  // It has one element in each row.
      }
      chain.links.push_back(std::move(link));
    }
  }
  share_out_rows(group, chain);
  return chain;
}

// Chains that do not fit in one launch's arguments go on in the next.
void add_launches(std::vector<Chain> chains,
                  std::vector<std::vector<Chain>>& launches) {
  size_t words = kMaxWords;
  const auto add = [&](Chain chain) {
    const size_t more = words_of(chain);
    if (words + more > kMaxWords) {
      launches.emplace_back();
      words = 1;
    }
    words += more;
    launches.back().push_back(std::move(chain));
  };
  for (Chain& chain : chains) {
    if (words_of(chain) < kMaxWords) {
      add(std::move(chain));
      continue;
    }
    for (Chain::Link& link : chain.links) {
      words = kMaxWords;
      add({{std::move(link)}});
    }
  }
}

}  // namespace

std::vector<std::vector<Chain>> deal_into_chains(const KernelGroup& group) {
  std::vector<std::vector<Chain>> launches;
  if (group.rows > 1) {
    add_launches({chain_of_rows(group)}, launches);
  } else {
    for (std::vector<Chain>& wave : deal_into_waves(group)) {
      add_launches(std::move(wave), launches);
    }
  }
  return launches;
}

SharedLaunch::SharedLaunch(std::span<const Chain> chains) {
  size_t count = 0;
  for (const Chain& chain : chains) {
    count += chain.links.size();
  }
  arguments_.resize(1 + kWordsPerStep * count);
  arguments_[0] = static_cast<int64_t>(count);
  std::map<std::string, int64_t> kinds;
  std::string cases;
  int64_t shared_bytes = 0;
  for (const Chain& chain : chains) {
    int64_t blocks = divide_up(chain.rows, chain.rows_per_block);
    shared_bytes = std::max(shared_bytes, chain.shared_bytes);
    for (const auto& [sweep, lanes] : chain.links) {
      const bool is_alone = chain.links.size() == 1;
      const Tiling tiling =
          Tiling::of_stage(sweep.kernel, lanes, is_alone ? 0 : blocks);
      blocks = is_alone ? tiling.grid.x : blocks;
      PrintedKernel printed = print_stage(
          sweep, tiling,
          is_alone ? tiling.keeping()
                   : tiling.kept_trips / chain.rows * chain.rows_per_block,
          chain.on_chip);
      const auto [kind, is_new] = kinds.try_emplace(
          std::exchange(printed.source, {}), std::ssize(kinds));
      if (is_new) {
        absl::SubstituteAndAppend(&source_, "namespace kind$0 {\n$1}\n",
                                  kind->second, kind->first);
        absl::SubstituteAndAppend(
            &cases,
            "      case $0: kind$0::run(*static_cast<const "
            "kind$0::Given*>(own), block, chip); break;\n",
            kind->second);
      }
      const size_t first = arguments_.size();
      std::ranges::copy(
          std::initializer_list<int64_t>{blocks_, blocks_ + blocks,
                                         kind->second,
                                         static_cast<int64_t>(first)},
          &arguments_[1 + kWordsPerStep * steps_.size()]);
      arguments_.insert(arguments_.end(), printed.arguments.begin(),
                        printed.arguments.end());
      steps_.push_back({std::move(printed), first});
    }
    blocks_ += blocks;
  }
  CHECK(count == 1 || arguments_.size() <= kMaxWords);  // As words_of says.
  // Both sizes are rounded up, so that more launches share a source.
  arguments_.resize(std::bit_ceil(arguments_.size()));
  constexpr int64_t kSharedStep = 4096;
  absl::SubstituteAndAppend(
      &source_, kDispatch, arguments_.size(), cases,
      shared_bytes == 0
          ? "char* chip = nullptr;"
          : absl::Substitute("alignas(16) __shared__ char chip[$0];",
                             padded_to(shared_bytes, kSharedStep)));
}

KernelLaunch SharedLaunch::bind(CUfunction function,
                                std::span<void* const> pointers) const {
  KernelLaunch launch{
      function, {static_cast<unsigned>(blocks_)}, {kMaxThreads}, arguments_};
  for (const auto& [printed, first] : steps_) {
    printed.bind(pointers, launch, first);
  }
  return launch;
}

}  // namespace tandem::internal::cuda
