#include "compiler/record/recompile_limiter.h"

#include <algorithm>
#include <string>
#include <utility>

#include "tensor/fail.h"
#include "tensor/warnings.h"

namespace tandem::internal::compiler {
namespace {

constexpr int64_t kEndless = int64_t{1} << 56;  // And safe to multiply.
constexpr size_t kFingerprintBytes = 1 << 20;

}  // namespace

RecompileLimiter::RecompileLimiter(const CompileOptions& options)
    : max_debt_(std::min(options.patience, kEndless) * kMissCost),
      fingerprints_(kFingerprintBytes, nullptr, options.max_plans) {}

bool RecompileLimiter::should_record(int64_t compilations) {
  std::unique_lock lock(mutex_);
  const bool missed = compilations > compilations_;  // The call before did.
  compilations_ = std::max(compilations_, compilations);
  if (!recording_) {
    return false;
  }
  debt_ = std::max<int64_t>(debt_ + (missed ? kMissCost : -1), 0);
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
    repeats_ = debt_ = 0;
    repeats_needed_ *= 2;
    max_debt_ = std::min(2 * max_debt_, kEndless);
  }
}

int64_t RecompileLimiter::eager_calls() const {
  const std::lock_guard lock(mutex_);
  return eager_calls_;
}

}  // namespace tandem::internal::compiler
