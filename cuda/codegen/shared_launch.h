// Several sweeps in one launch.
//
// They are dealt into *chains*, each with blocks of its own. A block does its
// share of each sweep of its chain in turn, with a barrier between. Blocks
// never wait for each other, so a block may read only what it has itself
// written:
//
// - An update of one parameter is a chain of one sweep, on many blocks.
// - The arithmetic on a norm's moments is a chain on one block.
// - A softmax is a chain of three, and each block has a few rows.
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
    Sweep sweep;  // Its operands are the group's.
    int width;
  };

  std::vector<Link> links;
  // The blocks share this many rows, if there is more than one link.
  int64_t rows = 1;
};

// The chains of each launch that the group takes, in order.
std::vector<std::vector<Chain>> deal_into_chains(const KernelGroup& group);

class SharedLaunch {
 public:
  explicit SharedLaunch(std::span<const Chain> chains);

  const std::string& source() const { return source_; }

  KernelLaunch bind(CUfunction function, std::span<void* const> pointers) const;

 private:
  struct Step {
    PrintedKernel printed;
    size_t first;  // Of its arguments.
  };

  std::string source_;
  std::vector<Step> steps_;
  KernelArguments arguments_;
  int64_t blocks_ = 0;
};

}  // namespace tandem::internal::cuda
