// Writes down ops as a function calls them: their key (plan_key.h), and the
// buffers and immediates that this run of the plan will be given.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "compiler/record/excerpt.h"
#include "compiler/record/plan_key.h"
#include "tensor/core/op_call.h"
#include "tensor/runtime/numbering.h"
#include "tensor/runtime/recorder.h"

namespace tandem::internal::compiler {

using Buffers = RecycledVector<std::shared_ptr<Buffer>>;  // Indexed by value.
using Immediates = RecycledVector<int64_t>;  // Indexed as `ValueRef` says.

// It holds the buffers that it reads but no storage, so storages die when they
// would have died eagerly. Those left at the end are the outputs.
class Trace {
 public:
  // How long its lists are. The next trace starts with room for as much.
  struct Sizes {
    size_t words = 0, immediates = 0, values = 0, inputs = 0, written = 0;
  };
  Sizes sizes() const {
    return {key_.size(), immediates_.size(), buffers_.size(), inputs_.size(),
            written_.size()};
  }
  void reserve(const Sizes& sizes);

  // Marks the outputs' storages as pending in `owner`. If it runs out of
  // memory, the trace is as it was.
  void append(const OpCall& call, const Recorder& owner);

  // Does the same for all the ops of an excerpt, and returns its results.
  RecycledVector<Array> splice(const Excerpt& excerpt,
                               const Arguments& arguments,
                               const Recorder& owner);

  // The array with its elements ready, if it takes only a little work to
  // compute them now: no product, nothing spliced, and at most `kMaxEarlyOps`
  // ops.
  std::optional<Array> evaluate_early(const Array& array) const;
  static constexpr int kMaxEarlyOps = 256;

  // As in Recorder.
  void undo_if_lost(const std::shared_ptr<Storage>& storage,
                    absl::AnyInvocable<void()>&& undo) {
    undos_.push_back({storage, storage->value, std::move(undo)});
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
    absl::AnyInvocable<void()> action;
  };

  // Where a value came from.
  struct Origin {
    int previous = kNone;  // What its storage held before.
    // How many ops lead to it from the inputs, or more than kMaxEarlyOps.
    int cost = kMaxEarlyOps + 1;
    int word = 0,
        immediate = 0;  // Where its op starts, unless that is spliced.
  };

  class Evaluation;
  class Rewind;

  // Returns the first of the values that the op defines.
  int encode(const OpCall& call, bool is_new);
  int value_of(const std::shared_ptr<Storage>& storage);
  int new_value(const Origin& origin) {
    origins_.push_back(origin);
    buffers_.emplace_back();
    return static_cast<int>(buffers_.size()) - 1;
  }
  void append_ref(const Array& array, int value, Reach reach);
  static void make_pending(Storage& storage, int value, const Recorder& owner);

  Key key_;
  Immediates immediates_;
  Buffers buffers_;
  RecycledVector<Origin> origins_;  // Indexed by value.
  Numbering<const Buffer*> input_numbers_;
  RecycledVector<Input> inputs_;
  RecycledVector<Written> written_;
  RecycledVector<Undo> undos_;
  RecycledVector<std::shared_ptr<Storage>> outputs_;
  int64_t op_count_ = 0;
  int64_t input_bytes_ = 0;
};

// Takes back what was added since it was made, unless that is kept. A value
// that the key does not mention does no harm, so those stay.
class Trace::Rewind {
 public:
  explicit Rewind(Trace& trace) : trace_(&trace), sizes_(trace.sizes()) {}
  Rewind(const Rewind&) = delete;
  Rewind& operator=(const Rewind&) = delete;
  ~Rewind() {
    if (trace_ != nullptr) {
      trace_->key_.resize(sizes_.words);
      trace_->immediates_.resize(sizes_.immediates);
      trace_->written_.resize(sizes_.written);
      trace_->origins_.resize(trace_->buffers_.size());
    }
  }

  void keep() { trace_ = nullptr; }

 private:
  Trace* trace_;
  Sizes sizes_;
};

}  // namespace tandem::internal::compiler
