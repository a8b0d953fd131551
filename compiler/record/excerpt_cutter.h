// Marks a place in a recording, and later cuts the ops since then out as an
// excerpt. It gives up if they could depend on anything but the arguments.
#pragma once

#include <memory>
#include <span>

#include "compiler/record/recording.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal::compiler {

class ExcerptCutter {
 public:
  ExcerptCutter(const Recording& recording, const Arguments& arguments);

  // In the ops since this was last called, a scalar with tag t was argument
  // `first` + t, and one with replay_tag(t) was `first_replayed` + t. Without
  // any call, it was argument t.
  void bind_tags(int first, int first_replayed = 0);

  // The last op's output was placed by this scalar argument, which was
  // `offset`.
  void bind_last_offset(int argument, int64_t offset);

  Excerpt cut(std::span<const Array> results) &&;

 private:
  // An argument's storage as it was at the mark.
  struct Given {
    std::weak_ptr<Storage> storage;  // It keeps the address from being reused.
    // So that the code finds it shared, as it may be next time.
    std::shared_ptr<Storage> held;
    std::weak_ptr<Buffer> buffer;  // This too keeps an address.
    int64_t offset, version;
  };

  struct Binding {
    int argument;
    int64_t offset;
  };

  bool is_intact() const { return recording_.disturbances() == disturbances_; }
  const char* cut_ops();
  int add_value(int value, Excerpt::Value origin);
  int number_of(int value);
  const char* cut_results(std::span<const Array> results);

  const Recording& recording_;
  const Trace& trace_;
  const TracePosition mark_;
  const int64_t disturbances_;
  const uint64_t eager_fingerprint_;
  size_t bound_tags_;  // Of the trace's.
  RecycledVector<Given> given_;
  HashMap<int, int> scalar_arguments_;      // By immediate.
  HashMap<int, Binding> offset_arguments_;  // The same.

  Excerpt excerpt_;
  HashMap<int, int> numbers_;  // Of the trace's values, in the excerpt.
  HashMap<const void*, int> by_address_;  // Storages and buffers, numbered.
  HashMap<int, int> by_value_;            // Pending arguments.
  RecycledVector<int> first_values_;  // For each value: its storage's first.
};

}  // namespace tandem::internal::compiler
