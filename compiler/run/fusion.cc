#include "compiler/fusion.h"

#include <algorithm>
#include <memory>

#include "absl/base/no_destructor.h"
#include "absl/hash/hash.h"
#include "compiler/record/compiled_function.h"
#include "tensor/runtime/thread_state.h"

namespace tandem::internal {
namespace {

// Compiling this few ops costs about what eager mode spends on preparing them
// for a new shape, so it takes no credit.
constexpr int64_t kFreeOps = 32;
// Work that has settled earns credit faster.
constexpr int64_t kSettledAfter = 32;
constexpr int64_t kSettledEarning = 16;

// A hash of the pieces that this thread has run, in their order.
constinit thread_local uint64_t pieces_fingerprint = 0;

// A whole program's plans are here, so their bytes are the limit that counts.
compiler::CompiledFunction& compiled() {
  static const absl::NoDestructor instance(
      std::make_shared<compiler::CompiledFunction>(
          CompileOptions{.max_plans = 4096}));
  return **instance;
}

}  // namespace

// For `in_one_pass`. It needs no credit: on tensors of that size, compiling an
// op costs about as much as running it once.
void fuse_composite(absl::FunctionRef<void()> work) { compiled().fuse(work); }

void FusionSite::run(const Work& work) {
  if (current_recorder() != nullptr) {
    return work();
  }
  credit_ > 0 ? run_whole(work) : run_in_pieces(work);
}

void FusionSite::run_whole(const Work& work) {
  const CompileStats before = stats();
  compiled().fuse(work);
  const CompileStats after = stats();
  if (after.compilations > before.compilations &&
      after.recorded_ops - before.recorded_ops > kFreeOps) {
    credit_ -= kPrice;
  } else if (credit_ < max_credit_) {
    ++credit_;
  }
}

void FusionSite::run_in_pieces(const Work& work) {
  const uint64_t before = eager_fingerprint;
  pieces_fingerprint = 0;
  work();
  const uint64_t fingerprint = pieces_fingerprint + eager_fingerprint - before;
  if (std::find(recent_.begin(), recent_.end(), fingerprint) == recent_.end()) {
    recent_[oldest_++ % recent_.size()] = fingerprint;
    repeats_ = 0;
  }
  credit_ += ++repeats_ > kSettledAfter ? kSettledEarning : 1;
}

void FusionSite::run_piece(uint64_t fingerprint, const Work& work) {
  pieces_fingerprint = absl::HashOf(pieces_fingerprint, fingerprint);
  compiled().fuse(work);
}

CompileStats FusionSite::stats() { return compiled().cache().stats(); }

}  // namespace tandem::internal
