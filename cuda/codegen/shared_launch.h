// Several sweeps in one launch.
//
// The sweeps are partitioned into *chains*, each with its own blocks. A block
// runs its share of each sweep of its chain in turn, with a barrier between.
// Blocks never wait for each other, so a block cannot read what another block
// of the launch writes:
//
// - An update of one parameter is a chain of one sweep, on many blocks.
// - The arithmetic on a norm's moments is a chain on one block.
// - A softmax is a chain of three, and each block has a few rows. What its
//   sweeps pass on to each other stays in the block's shared memory.
//
// Which block runs what is an argument, so the source has each kind of sweep
// only once, however many parameters there are.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "cuda/codegen/print_kernel.h"
#include "tensor/ir/kernel_group.h"

namespace tandem::internal::cuda {

struct Chain {
  struct Link {
    Sweep sweep;  // Its `operands` index the group's pointers.
    Lanes lanes;
  };

  std::vector<Link> links;
  // The blocks share this many rows, if there is more than one link.
  int64_t rows = 1;
  int64_t rows_per_block = 1;
  OnChip on_chip;  // Those of the group's temporaries that need no buffer.
  int64_t shared_bytes = 0;
};

// Splits a group into launches, in order, and returns the chains of each.
std::vector<std::vector<Chain>> deal_into_chains(const KernelGroup& group);

class SharedLaunch {
 public:
  explicit SharedLaunch(std::span<const Chain> chains);

  const std::string& source() const { return source_; }

  KernelLaunch bind(CUfunction function, std::span<void* const> pointers) const;

 private:
  struct Step {
    PrintedKernel printed;
    size_t first;  // Where its arguments start in `arguments_`.
  };

  std::string source_;
  std::vector<Step> steps_;
  KernelArguments arguments_;
  int64_t blocks_ = 0;
};

}  // namespace tandem::internal::cuda
