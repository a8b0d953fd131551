// The compiler, for Tandem's own code: optimizers use it to fuse their updates
// in eager programs too.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "compiler/stats.h"

namespace tandem::internal {

// A place in the code that fuses its work while that pays. A compilation costs
// about a hundred runs, so a site whose ops keep changing, such as an optimizer
// whose gradients come and go, must not compile each time. It buys compilations
// with credit that its calls earn. Thread-safe.
class FusionSite {
 public:
  // It starts with, and can save up for, `patience` compilations.
  explicit constexpr FusionSite(int64_t patience)
      : max_credit_(patience * kPrice), credit_(max_credit_) {}

  void run(absl::FunctionRef<void()> work);

 private:
  static constexpr int64_t kPrice = 1024;  // In calls.

  void run_whole(absl::FunctionRef<void()> work);
  void run_in_pieces(absl::FunctionRef<void()> work);

  const int64_t max_credit_;
  std::atomic<int64_t> credit_;
  // The fingerprints of the last calls in pieces that differed, and how many
  // calls in a row have been among those.
  std::array<std::atomic<uint64_t>, 8> recent_{};
  std::atomic<size_t> oldest_ = 0;
  std::atomic<int64_t> repeats_ = 0;
};

// Runs `work`, a lambda, as a compiled call would. If this call site is out of
// credit, the ops run eagerly, and each `run_pure` among them is fused alone.
// All sites share one cache of plans.
template <int64_t kPatience = 8, class Work>
void run_fused(const Work& work) {
  static constinit FusionSite site(kPatience);
  site.run(work);
}

// Fuses a few ops whose plan does not depend on the work around them. Equal
// ops have an equal `fingerprint`.
void run_fused_piece(uint64_t fingerprint, absl::FunctionRef<void()> work);

// The totals of all fused work.
CompileStats fused_stats();

}  // namespace tandem::internal
