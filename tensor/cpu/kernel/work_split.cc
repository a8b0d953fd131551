#include "tensor/cpu/kernel/work_split.h"

#include <algorithm>

#include "tensor/cpu/kernel/interpreter.h"
#include "tensor/cpu/parallel.h"

namespace tandem::internal::cpu {
namespace {

// The workspace may exceed that of one thread by 256 KiB, or by an eighth. One
// thread takes none for partial results that fit on its stack.
constexpr int64_t kSpareBytes = (256 << 10) - kStackBytes;

// Whether a few long rows all read one row of another operand. That has mostly
// been reduced from them, by threads that each took some of the columns. Taking
// the same ones again keeps them in their caches.
bool repeats_long_row(const Program& program, int parts) {
  const Shape& counts = program.blocking.counts();
  return counts.size() == 2 && counts[0] > 1 &&
         counts[1] * kBlockSize * Reduction::kPartialSize >
             parts * kSpareBytes / 2 &&
         std::ranges::any_of(program.direct,
                             [](const Program::Operand& operand) {
                               return operand.placement.row_stride == 0;
                             });
}

}  // namespace

WorkSplit::WorkSplit(const Program& program, int most_parts)
    : program_(&program) {
  if (most_parts == 1) {
    return;
  }
  if (program.folds.empty() && repeats_long_row(program, most_parts)) {
    loop_ = 1;
    slabs_ = most_parts;
    return;
  }
  const int64_t alone = workspace_bytes();
  const int64_t budget = alone + std::max(kSpareBytes, alone / 8);
  if (alone * most_parts <= budget) {
    shares_ = most_parts;
    return;
  }
  const WorkSplit whole = *this;
  for (size_t loop = 0; loop < program.blocking.counts().size(); ++loop) {
    WorkSplit split = whole;
    split.loop_ = loop;
    split.grow(&WorkSplit::slabs_,
               std::min<int64_t>(most_parts, program.blocking.counts()[loop]),
               budget);
    split.grow(&WorkSplit::shares_, most_parts / split.slabs_, budget);
    // An outer loop's slabs are more contiguous, which is worth some imbalance.
    if (split.longest_part() * 9 < longest_part() * 8) {
      *this = split;
    }
  }
}

BlockRange WorkSplit::part(int number) const {
  const Piece slab(number / shares_, slabs_,
                   program_->blocking.counts()[loop_]);
  const Piece blocks(number % shares_, shares_, blocks_in(slab.size));
  return {{loop_, slab.first, slab.first + slab.size},
          blocks.first,
          blocks.first + blocks.size};
}

int WorkSplit::copies(const Program::Fold& fold) const {
  return slabs_share(fold) ? shares_ : parts();
}

int WorkSplit::copy_of(int part, const Program::Fold& fold) const {
  return slabs_share(fold) ? part % shares_ : part;
}

int64_t WorkSplit::workspace_bytes() const {
  int64_t bytes = 0;
  for (const Program::Fold& fold : program_->folds) {
    bytes += copies(fold) * fold.bytes;
  }
  return bytes;
}

bool WorkSplit::slabs_share(const Program::Fold& fold) const {
  return fold.placement.steps[loop_] != 0;
}

int64_t WorkSplit::blocks_in(int64_t slab_length) const {
  const Blocking& blocking = program_->blocking;
  return blocking.count() / blocking.counts()[loop_] * slab_length;
}

int64_t WorkSplit::longest_part() const {
  return divide_up(
      blocks_in(divide_up(program_->blocking.counts()[loop_], slabs_)),
      shares_);
}

// Raises `count` from 1 to `most`, or as near as the budget allows.
void WorkSplit::grow(int WorkSplit::* count, int64_t most, int64_t budget) {
  this->*count = static_cast<int>(most);
  while (workspace_bytes() > budget) {
    --(this->*count);
  }
}

}  // namespace tandem::internal::cpu
