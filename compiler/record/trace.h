// Writes down ops as a function calls them: their key (plan_key.h), and the
// buffers and immediates that this run of the plan will be given.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "compiler/record/plan_key.h"
#include "tensor/op_call.h"
#include "tensor/runtime/hash_map.h"
#include "tensor/runtime/recorder.h"

namespace tandem::internal::compiler {

using Buffers = std::vector<std::shared_ptr<Buffer>>;  // Indexed by value.
using Immediates = std::vector<int64_t>;  // Indexed as `ValueRef` says.

// It holds the buffers that it reads but no storage, so storages die when they
// would have died eagerly. Those left at the end are the outputs.
class Trace {
 public:
  // Marks the outputs' storages as pending in `owner`. If it runs out of
  // memory, the trace is as it was.
  void append(const OpCall& call, const Recorder& owner);

  // As in Recorder.
  void undo_if_lost(const std::shared_ptr<Storage>& storage,
                    const std::function<void()>& undo) {
    undos_.push_back({storage, storage->value, undo});
  }

  int64_t op_count() const { return op_count_; }

  // The memory of all inputs, and of those that nothing but this keeps alive.
  int64_t input_bytes() const { return input_bytes_; }
  int64_t pinned_bytes() const;

  // Ends the trace, and returns its key.
  const Key& close();

  const Immediates& immediates() const { return immediates_; }
  Buffers& buffers() { return buffers_; }

  // One of these ends the outputs' pending state.
  void deliver();
  // Gives each storage the latest of its values that has a buffer. One that the
  // trace made is marked as failed if there is none, or if that value may be
  // half made: it is not the last, and the plan did not stop `at_check`.
  void fail(std::string_view reason, bool at_check = false) noexcept;

 private:
  struct Input {
    std::weak_ptr<Storage> storage;
    int value = kNone;
  };

  struct Written {
    std::weak_ptr<Storage> storage;
    bool is_new;
  };

  struct Undo {
    std::weak_ptr<Storage> storage;
    int value;
    std::function<void()> action;
  };

  // Returns the first of the values that the op defines.
  int encode(const OpCall& call, bool is_new);
  int value_of(const std::shared_ptr<Storage>& storage);
  int new_value(std::shared_ptr<Buffer> buffer, int previous = kNone);
  void append_ref(const Array& array, int value, Reach reach);

  Key key_;
  Immediates immediates_;
  Buffers buffers_;
  std::vector<int> previous_;  // For each value, what its storage held before.
  HashMap<const Buffer*, Input> inputs_;
  std::vector<Written> written_;
  std::vector<Undo> undos_;
  std::vector<std::shared_ptr<Storage>> outputs_;
  int64_t op_count_ = 0;
  int64_t input_bytes_ = 0;
};

}  // namespace tandem::internal::compiler
