// Shares a kernel's blocks among threads, and lays out their partial results.
//
// Threads that add to the same element of a reduction each need a copy of its
// partial results. That balances the load best, and is used while the copies
// are small. Otherwise one loop is first cut into *slabs*: unless that loop is
// reduced over, its slabs write different elements, and can share a copy.
#pragma once

#include <cstdint>

#include "tensor/cpu/kernel/blocking.h"
#include "tensor/cpu/kernel/program.h"

namespace tandem::internal::cpu {

class WorkSplit {
 public:
  // Splits into at most `most_parts` parts, deterministically.
  WorkSplit(const Program& program, int most_parts);

  int parts() const { return slabs_ * shares_; }

  BlockRange part(int number) const;

  // The copies of a reduction's partial results: how many there are, and which
  // of them a part adds to.
  int copies(const Program::Fold& fold) const;
  int copy_of(int part, const Program::Fold& fold) const;

  // The bytes for all copies of all reductions, laid out in output order.
  int64_t workspace_bytes() const;

 private:
  bool slabs_share(const Program::Fold& fold) const;
  int64_t blocks_in(int64_t slab_length) const;
  int64_t longest_part() const;
  void grow(int WorkSplit::* count, int64_t most, int64_t budget);

  const Program* program_;
  size_t loop_ = 0;  // The loop that is cut into slabs.
  int slabs_ = 1;
  int shares_ = 1;  // Parts in each slab.
};

}  // namespace tandem::internal::cpu
