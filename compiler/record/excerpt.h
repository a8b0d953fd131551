// An *excerpt* is a slice of a trace, with holes where its code used its
// `Arguments`. Splicing it into a later trace writes just what running the code
// again would, but makes no tensors and checks no shapes. The user's function
// must run on every call. Gradient rules and optimizers' updates are pure, and
// are remembered in this way.
#pragma once

#include <cstdint>
#include <optional>

#include "compiler/record/arguments.h"
#include "tensor/trace/trace.h"

namespace tandem::internal::compiler {

// It numbers storages: first those of the arguments, and then `new_storages`.
struct Excerpt {
  // What an argument's storage held at the start, or else an op's result.
  struct Value {
    int argument = kNone;
    int previous = kNone;  // What the result's storage held before.
  };

  // An immediate that changes from one splice to the next.
  struct Hole {
    enum Kind : uint8_t {
      kScalar,      // It is scalar `argument`, as a `dtype`.
      kAddsScalar,  // It is an offset, to which that scalar is added.
      kAddsOffset,  // Or the offset that storage `argument` was given with.
    };

    int immediate;
    Kind kind;
    int argument;
    DType dtype = DType::kInt64;
  };

  // What the code left in a storage.
  struct Write {
    int storage, value;
    int64_t versions;  // By how much it raised the storage's version.
    const char* last_writer;
  };

  struct NewStorage {
    Device device;
    DType dtype;
    int64_t size;
    ShownOrder shown;
  };

  struct Result {
    int storage;
    InternedLayout layout;
    int64_t offset;  // From the one that its storage was given with.
  };

  size_t bytes() const {
    const auto of = [](const auto&... lists) {
      return (... + (lists.capacity() * sizeof(lists[0])));
    };
    return sizeof *this + of(words, mentions, values, immediates, holes, writes,
                             new_storages, results);
  }

  const char* obstacle = nullptr;  // If not null: why it cannot be spliced.
  int64_t ops = 0;
  Key words;                     // With values numbered from 0.
  RecycledVector<int> mentions;  // The places of the words that name a value.
  RecycledVector<Value> values;
  Immediates immediates;
  RecycledVector<Hole> holes;
  RecycledVector<Write> writes;  // In the order that they were first written.
  RecycledVector<NewStorage> new_storages;  // Those of results.
  RecycledVector<Result> results;
};

}  // namespace tandem::internal::compiler
