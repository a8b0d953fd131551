// Remembers which pending values are only copies or casts of values that are
// ready. A check of such a value, as of labels that were passed in as int32 or
// as a column of a table, need not wait for the plan.
#pragma once

#include <cstdint>
#include <optional>

#include "tensor/op_call.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal::compiler {

// It holds the buffers that are copied, so drop it before the plan runs.
class InputCopies {
 public:
  // Takes each op call, once it has been recorded.
  void note(const OpCall& call);

  // If a pending array is such a copy, one with its elements, made at once.
  std::optional<Array> evaluate(const Array& pending) const;

 private:
  struct Copy {
    int source;   // A value that is a copy too, unless there is an `input`.
    Array input;  // On a storage of its own, which later writes leave alone.
    InternedLayout from;
    int64_t offset;
    InternedLayout to;
    DType dtype;
  };

  HashMap<int, Copy> copies_;  // By the value that each makes.
};

}  // namespace tandem::internal::compiler
