#include "compiler/record/recompile_limiter.h"

#include <algorithm>
#include <string>
#include <utility>

#include "tensor/fail.h"
#include "tensor/warnings.h"

namespace tandem::internal::compiler {
namespace {

// A compilation's *price* is its time in calls. From kFullPrice on a miss
// counts in full, and below that in proportion, but at least as kLeastCharge.
constexpr double kFullPrice = 16;
constexpr double kLeastCharge = 1.0 / 8;
// A hit saves about this much of a call. It repays at least an eighth of a
// miss.
constexpr double kSaving = 0.25;
constexpr size_t kFingerprintBytes = 1 << 20;

}  // namespace

RecompileLimiter::RecompileLimiter(const CompileOptions& options)
    : max_debt_(static_cast<double>(options.patience)),
      fingerprints_(kFingerprintBytes, nullptr, options.max_plans) {}

void RecompileLimiter::charge(const Compilations& compilations) {
  const auto ops = static_cast<double>(compilations.ops - compilations_.ops);
  const double arithmetic = compilations.arithmetic - compilations_.arithmetic;
  const double price = ops / std::max(arithmetic, ops / kFullPrice);
  const double cost = std::max(price / kFullPrice, kLeastCharge);
  debt_ += cost;
  repayment_ = cost * std::clamp(kSaving / price, 1.0 / 8, 1.0);
}

bool RecompileLimiter::should_record(const Compilations& compilations) {
  std::unique_lock lock(mutex_);
  // Whether the call before did.
  const bool missed = compilations.count > compilations_.count;
  if (recording_ && missed) {
    charge(compilations);
  } else if (recording_) {
    debt_ = std::max(debt_ - repayment_, 0.0);
  }
  compilations_ = missed ? compilations : compilations_;
  if (!recording_) {
    return false;
  }
  calls_ = debt_ > 0 ? calls_ + 1 : 0;
  misses_ = debt_ > 0 ? misses_ + (missed ? 1 : 0) : 0;
  const bool records = recording_ = debt_ <= max_debt_;
  if (debt_ >= max_debt_ && !std::exchange(warned_, true)) {
    const std::string message = concat(
        "compile: a function keeps recompiling: ", misses_, " of its last ",
        calls_,
        " calls needed a new plan. If that goes on, it will run eagerly until "
        "its ops repeat. Each shape, branch and loop length has its own plan: "
        "pad them to a few sizes, or compile the body of the loop. See "
        "explain()");
    lock.unlock();
    warn("compile: recompiling", message);
  }
  return records;
}

void RecompileLimiter::note_eager_call(uint64_t fingerprint) {
  bool repeats = true;
  fingerprints_.find_or_make({static_cast<int64_t>(fingerprint)}, [&] {
    repeats = false;
    return nullptr;
  });
  const std::lock_guard lock(mutex_);
  ++eager_calls_;
  repeats_ = repeats ? repeats_ + 1 : 0;
  if (repeats_ >= repeats_needed_) {
    recording_ = true;
    repeats_ = 0;
    debt_ = 0;
    repeats_needed_ *= 2;
    max_debt_ *= 2;
  }
}

int64_t RecompileLimiter::eager_calls() const {
  const std::lock_guard lock(mutex_);
  return eager_calls_;
}

}  // namespace tandem::internal::compiler
