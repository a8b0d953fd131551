// Fusion for the inside of a layer or an optimizer, so that eager programs get
// fused kernels there too:
//
//   fused([&] { average.mul_(decay).add_(value * (1 - decay)); });
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>

#include "compiler/stats.h"

namespace tandem {
namespace internal {

// A place in the code that fuses its work while that pays. A compilation costs
// about a hundred runs, so a site whose ops keep changing, such as an optimizer
// whose gradients come and go, must not compile each time. It buys compilations
// with credit that its calls earn. Thread-safe.
class FusionSite {
 public:
  using Work = std::function<void()>;

  // It starts with, and can save up for, `patience` compilations.
  explicit constexpr FusionSite(int64_t patience)
      : max_credit_(patience * kPrice), credit_(max_credit_) {}

  void run(const Work& work);

  // Fuses a few ops whose plan does not depend on the work around them, even at
  // a site without credit. Equal ops have an equal `fingerprint`.
  static void run_piece(uint64_t fingerprint, const Work& work);

  static CompileStats stats();  // Of all sites, which share a cache of plans.

 private:
  static constexpr int64_t kPrice = 1024;  // In calls.

  void run_whole(const Work& work);
  void run_in_pieces(const Work& work);

  const int64_t max_credit_;
  std::atomic<int64_t> credit_;
  // The fingerprints of the last calls in pieces that differed, and how many
  // calls in a row have been among those.
  std::array<std::atomic<uint64_t>, 8> recent_{};
  std::atomic<size_t> oldest_ = 0;
  std::atomic<int64_t> repeats_ = 0;
};

}  // namespace internal

// Runs `work`, a lambda, as a compiled call would, with no object to keep. Once
// a lambda has needed about `kPatience` plans in a short time, it runs eagerly.
template <int64_t kPatience = 8, class Work>
void fused(const Work& work) {
  static constinit internal::FusionSite site(kPatience);
  site.run(std::cref(work));
}

}  // namespace tandem
