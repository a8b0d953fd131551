// Everything that changes what an op does on this thread, and not on others.
// The class named beside each field sets it for a scope, and restores it.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensor/dtype.h"

namespace tandem::internal {

struct Draws;
class RecomputeTracer;
class Recorder;
class TapeWatcher;
class Timeline;

struct ThreadState {
  bool grad_enabled = true;                     // GradModeGuard
  bool detecting_anomalies = false;             // DetectAnomalyGuard
  bool writes_unchecked = false;                // DataWriteScope
  DType autocast = DType::kFloat32;             // AutocastGuard
  const char* differentiated_op = nullptr;      // BackwardOf
  Recorder* recorder = nullptr;                 // RecorderScope
  RecomputeTracer* recompute_tracer = nullptr;  // RecomputeTracer
  TapeWatcher* watcher = nullptr;               // WatcherScope
  Timeline* timeline = nullptr;                 // Timeline, for a Profiler
  Draws* rng = nullptr;  // GeneratorGuard. Null stands for the process's.
};

// The sum of a hash of each spec that this thread has run eagerly, and of 1 for
// each note_host_read(). Two stretches of code that add the same to it would
// very likely share a plan.
extern constinit thread_local uint64_t eager_fingerprint;

// It has no destructor, so ops still work while a thread or the process ends.
extern constinit thread_local ThreadState this_thread;

// Gives one of those fields a value for a scope.
template <auto kField>
class ThreadScope {
 public:
  using Value = std::remove_reference_t<decltype(this_thread.*kField)>;

  [[nodiscard]] explicit ThreadScope(Value value)
      : previous_(std::exchange(this_thread.*kField, value)) {}
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ~ThreadScope() { this_thread.*kField = previous_; }

 private:
  Value previous_;
};

using RecorderScope = ThreadScope<&ThreadState::recorder>;
using WatcherScope = ThreadScope<&ThreadState::watcher>;
// Writes in this scope do not count against tensors saved for a backward pass.
using DataWriteScope = ThreadScope<&ThreadState::writes_unchecked>;
// Names the op that the engine is differentiating, for anomaly detection.
using BackwardOf = ThreadScope<&ThreadState::differentiated_op>;

inline Recorder* current_recorder() { return this_thread.recorder; }
inline TapeWatcher* current_watcher() { return this_thread.watcher; }

}  // namespace tandem::internal
