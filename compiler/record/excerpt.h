// An *excerpt* is a stretch of a recording, with holes where its code used its
// `Arguments`. Splicing it into a later recording writes just what running the
// code again would, but makes no tensors and checks no shapes. The user's
// function must run on every call. Gradient rules and optimizers are Tandem's
// own code, and are remembered in this way.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "compiler/record/arguments.h"
#include "compiler/record/plan_key.h"

namespace tandem::internal::compiler {

struct Excerpt {
  // A storage. The arguments' come first, and then those that the code made.
  struct Slot {
    Device device;
    DType dtype;
    int64_t size;
    int value = kNone;     // Its last.
    int64_t versions = 0;  // By how much the code raised its version.
    const char* last_writer = nullptr;
    ShownOrder shown;
  };

  // What an argument's slot held at the start, or else an op's result.
  struct Value {
    int argument = kNone;
    int previous = kNone;  // What the result's storage held before.
  };

  // An immediate that changes from one splice to the next. It is the scalar
  // `argument`, read as a `dtype`. Or it is an offset, to which are added that
  // scalar and the offset of the argument in `slot`, where there is one.
  struct Hole {
    int immediate;
    int argument = kNone;
    std::optional<DType> dtype;  // None for an offset.
    int slot = kNone;
  };

  struct Result {
    int slot;
    InternedLayout layout;
    int64_t offset;  // From its slot's.
  };

  size_t bytes() const;

  const char* obstacle = nullptr;  // If not null: why it cannot be spliced.
  int64_t ops = 0;
  Key words;  // As in a plan key, with values numbered from 0.
  RecycledVector<int> mentions;  // The places of the words that name a value.
  RecycledVector<Value> values;
  RecycledVector<int64_t> immediates;
  RecycledVector<Hole> holes;
  RecycledVector<Slot> slots;
  RecycledVector<int> written;  // Slots, in the order of their first writes.
  RecycledVector<Result> results;
};

// Makes an excerpt of the ops that it is shown. It gives up if they could
// depend on anything but the arguments.
class ExcerptWriter {
 public:
  explicit ExcerptWriter(const Arguments& arguments);

  void note(const OpCall& call);  // Before it is recorded.
  void give_up(const char* obstacle);

  // In the ops since this was last called, a scalar with tag t was argument
  // `first` + t. Without any call, it was argument t.
  void bind_tags(int first);

  // The last op's output was placed by this scalar argument.
  void bind_last_offset(int argument, int64_t offset);

  Excerpt finish(std::span<const Array> results) &&;

 private:
  int slot_of(const Array& array, bool may_be_new);
  int value_in(int slot);
  int new_value(Excerpt::Value value);
  void append_ref(const Array& array, int slot, int value, Reach reach);

  struct Seen {
    std::weak_ptr<Storage> storage;  // It keeps the address from being reused.
    // So that the code finds it shared, as it may be next time.
    std::shared_ptr<Storage> held;
    int64_t offset = 0;
    int64_t version = 0;
    bool is_written = false;
  };

  Excerpt excerpt_;
  Numbering<const Storage*> slots_;
  RecycledVector<Seen> seen_;
  size_t argument_slots_;
  size_t bound_holes_ = 0;
  int last_offset_ = kNone;  // The hole of the last op's output, if it has one.
};

}  // namespace tandem::internal::compiler
