// What `recompute` is made of: a trace of ops that also run, so that their
// results can be dropped, and computed again later.
//
// Only primitives are repeated, and never the code that called them. Random
// counters are among their operands, so dropout draws the same mask. A write to
// an older tensor, such as a running mean, is not repeated.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "tensor/runtime/hash_map.h"
#include "tensor/runtime/thread_state.h"
#include "tensor/trace/trace.h"

namespace tandem::internal {

// A trace, the arrays that it starts from, and the blank *stand-ins* that have
// taken the place of its results.
class Recomputation {
 public:
  struct Input {
    bool has_changed() const { return array.storage()->version != version; }

    Array array;  // The run of its storage that the ops read.
    int64_t version = 0;
  };

  // Fills the stand-ins that are still alive, unless that is done. Throws if an
  // input that they need has been written to since.
  void run();

  // The rest is for a compiler that remembers the ops of `run`. They depend
  // only on the key, the inputs' types and pending states, and which stand-ins
  // are alive. Their scalars are `scalars`, by immediate.
  bool is_done() const { return stand_ins.empty(); }
  void mark_done();

  std::recursive_mutex mutex;   // Guards all of these.
  std::map<int, Input> inputs;  // By value, as the next is.
  std::map<int, std::weak_ptr<Storage>> stand_ins;
  Key key;
  std::vector<Scalar> scalars;

 private:
  friend class RecomputeTracer;

  Trace trace_;
};

// For its lifetime, `apply` shows it each of this thread's primitives. It keeps
// none of their results alive.
class RecomputeTracer {
 public:
  void note(const OpCall& call);  // Before it runs.

  bool made(const std::shared_ptr<Storage>& storage) const;

  // A blank storage that the recomputation will fill as the ops filled
  // `storage`, which they made.
  std::shared_ptr<Storage> stand_in(const std::shared_ptr<Storage>& storage);

  // Call it after the last stand-in. It lets go of inputs that none needs.
  void finish();

  const std::shared_ptr<Recomputation> recomputation =
      std::make_shared<Recomputation>();

 private:
  struct Known {
    std::weak_ptr<Storage> storage;  // In case its address is used again.
    int value;                       // kNone for an older one that ops write.
  };

  const Known* find(const std::shared_ptr<Storage>& storage) const;
  int value_of(const std::shared_ptr<Storage>& storage);

  ThreadScope<&ThreadState::recompute_tracer> scope_{this};
  Trace& trace_ = recomputation->trace_;
  HashMap<const Storage*, Known> known_;
};

}  // namespace tandem::internal
