// A trace whose ops have not run yet. Each storage that they write is *pending*
// and holds its value's number, until a plan delivers its buffer.
//
// The trace's words, followed by the values that outlive it and the count of
// those, are the *plan key*, which the plan is cached under. The graph is
// decoded from that key alone, so a plan cannot depend on anything that its key
// lacks.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "compiler/record/excerpt.h"
#include "tensor/runtime/hash_map.h"
#include "tensor/runtime/recorder.h"
#include "tensor/trace/trace.h"

namespace tandem::internal::compiler {

using Buffers = RecycledVector<std::shared_ptr<Buffer>>;  // Indexed by value.

// It holds the buffers that it reads but no storage, so storages die when they
// would have died eagerly. Those left at the end are the outputs.
class PendingTrace {
 public:
  // How long its lists are. The next trace starts with room for as much.
  struct Sizes {
    size_t words = 0, immediates = 0, values = 0, inputs = 0, written = 0;
  };
  Sizes sizes() const {
    return {trace_.words.size(), trace_.immediates.size(),
            trace_.origins.size(), inputs_.size(), written_.size()};
  }
  void reserve(const Sizes& sizes);

  // Marks the outputs' storages as pending in `owner`. If it runs out of
  // memory, the trace is as it was.
  void append(const OpCall& call, const Recorder& owner);

  // Does the same for all the ops of an excerpt, and returns its results.
  RecycledVector<Array> splice(const Excerpt& excerpt,
                               const Arguments& arguments,
                               const Recorder& owner);

  // The array with its elements ready, if a few cheap ops can compute them now.
  // The trace keeps those ops, so its plan stays the same.
  std::optional<Array> evaluate_early(const Array& array) const;

  // As in Recorder.
  void undo_if_lost(const std::shared_ptr<Storage>& storage,
                    absl::AnyInvocable<void()>&& undo) {
    undos_.push_back({storage, storage->value, std::move(undo)});
  }

  const Trace& trace() const { return trace_; }
  int64_t op_count() const { return op_count_; }

  // Null unless the value is an input, or the plan has computed it.
  const Buffer* buffer_of(int value) const {
    return value < std::ssize(buffers_) ? buffers_[value].get() : nullptr;
  }

  // The memory of all inputs, and of those that nothing but this keeps alive.
  int64_t input_bytes() const { return input_bytes_; }
  int64_t pinned_bytes() const;

  // Ends the trace, and returns its plan key. A plan runs on the next two.
  const Key& close();
  const Immediates& immediates() const { return trace_.immediates; }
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
    absl::AnyInvocable<void()> action;
  };

  class Rewind;

  int value_of(const std::shared_ptr<Storage>& storage);
  static void make_pending(Storage& storage, int value, const Recorder& owner);

  Trace trace_;
  Buffers buffers_;
  Numbering<const Buffer*> input_numbers_;
  RecycledVector<Input> inputs_;
  RecycledVector<Written> written_;
  RecycledVector<Undo> undos_;
  RecycledVector<std::shared_ptr<Storage>> outputs_;
  int64_t op_count_ = 0;
  int64_t input_bytes_ = 0;
};

// Takes back what was added since it was made, unless that is kept. A value
// that no op mentions does no harm, so those stay.
class PendingTrace::Rewind {
 public:
  explicit Rewind(PendingTrace& pending)
      : pending_(&pending), sizes_(pending.sizes()) {}
  Rewind(const Rewind&) = delete;
  Rewind& operator=(const Rewind&) = delete;
  ~Rewind() {
    if (pending_ != nullptr) {
      Trace& trace = pending_->trace_;
      trace.words.resize(sizes_.words);
      trace.immediates.resize(sizes_.immediates);
      std::erase_if(trace.tagged, [&](const Trace::Tagged& tagged) {
        return tagged.immediate >= trace.end().immediate;
      });
      pending_->written_.resize(sizes_.written);
    }
  }

  void keep() { pending_ = nullptr; }

 private:
  PendingTrace* pending_;
  Sizes sizes_;
};

}  // namespace tandem::internal::compiler
