// Rematerialisation: notes the primitives that a stretch of code applies, so
// that what they computed can be dropped, and computed again later.
//
// Only primitives are repeated, and never the code that called them. Random
// counters are among their operands, so dropout draws the same mask. A write to
// an older tensor, such as a running mean, is not repeated.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "tensor/core/op_call.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal {

// Primitives, and the storages that they start from.
class Replay {
 public:
  // Fills the stand-ins that are still alive. Only the first call does work.
  // Throws if a storage that it starts from has been written to since.
  void run();

 private:
  friend class OpLog;

  // A storage that the ops read or write.
  struct Slot {
    Device device;
    DType dtype;
    int64_t size;
    std::shared_ptr<Storage> input;  // Null for one that the ops make.
    int64_t version = 0;             // The input's.
    std::weak_ptr<Storage> stand_in;
  };
  // An array in a slot, or a number.
  struct Use {
    int slot = -1;
    InternedLayout layout;
    int64_t offset = 0;
    Scalar scalar = 0;
  };
  struct Step {
    Op op;
    DType dtype;
    Attributes attributes;
    std::vector<Use> inputs, outputs;
  };

  // Drops the steps and inputs that no stand-in needs.
  void prune();
  std::vector<bool> inputs_to_copy() const;  // A flag for each slot.
  std::shared_ptr<Storage> storage_for(const Slot& slot) const;

  std::mutex mutex_;
  std::vector<Slot> slots_;
  std::vector<Step> steps_;
};

// For its lifetime, it notes this thread's primitives. It keeps none of their
// results alive.
class OpLog {
 public:
  OpLog();
  OpLog(const OpLog&) = delete;
  OpLog& operator=(const OpLog&) = delete;
  ~OpLog();

  void note(const OpCall& call);  // Before it runs.

  bool made(const std::shared_ptr<Storage>& storage) const;

  // A blank storage that the replay will fill as the ops filled `storage`,
  // which they made.
  std::shared_ptr<Storage> stand_in(const std::shared_ptr<Storage>& storage);

  const std::shared_ptr<Replay>& replay() const { return replay_; }
  void finish() { replay_->prune(); }  // After the last stand-in.

 private:
  struct Known {
    std::weak_ptr<Storage> storage;  // In case its address is used again.
    int slot;                        // -1 for an older one that the ops write.
  };

  std::optional<int> find(const std::shared_ptr<Storage>& storage) const;
  int add_slot(const Storage& like, std::shared_ptr<Storage> input);
  Replay::Use read(const Operand& input);

  std::shared_ptr<Replay> replay_ = std::make_shared<Replay>();
  HashMap<const Storage*, Known> known_;
};

}  // namespace tandem::internal
