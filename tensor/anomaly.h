// Finds the op that makes a NaN.
#pragma once

namespace tandem {

// While one lives, an op on this thread that makes a NaN from operands without
// one throws an Error that names it, and the op whose gradient it was
// computing. This is slow: every result is read, so every op in a compiled call
// is a graph break.
class DetectAnomalyGuard {
 public:
  [[nodiscard]] DetectAnomalyGuard();
  DetectAnomalyGuard(const DetectAnomalyGuard&) = delete;
  DetectAnomalyGuard& operator=(const DetectAnomalyGuard&) = delete;
  ~DetectAnomalyGuard();

 private:
  bool previous_;
};

namespace internal {

struct OpCall;

bool detecting_anomalies();
void execute_detecting(const OpCall& call, void (*execute)(const OpCall&));

}  // namespace internal
}  // namespace tandem
