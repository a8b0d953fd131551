// What a piece of pure code is given, parted into a key and the rest. Code that
// is given the same key records the same ops, whatever the storages, their
// offsets and the scalars' values are.
#pragma once

#include <cstdint>
#include <memory>

#include "tensor/core/array.h"
#include "tensor/ir/op_spec.h"
#include "tensor/runtime/hash_map.h"
#include "tensor/scalar.h"

namespace tandem::internal::compiler {

class Arguments {
 public:
  // A storage, and the offset of the first array on it.
  struct Bound {
    const std::shared_ptr<Storage>& storage;
    int64_t offset;
    bool consumable;
  };

  // It starts the key with the settings that ops read. `arrays` is a guess.
  explicit Arguments(size_t arrays);

  // Borrows the array, which may be undefined. It is `consumable` if nothing
  // else can see its storage, so that the code may choose to work in it.
  void add(const Array& array, bool consumable = false);

  // Borrows the whole of a blank storage, which the code may fill.
  void add_blank(const Array& array);

  // Returns it with its number as its tag.
  Scalar add(Scalar scalar);

  Key key;
  RecycledVector<Bound> storages;
  RecycledVector<Scalar> scalars;
  const char* obstacle = nullptr;  // Why ops on these cannot be repeated.

 private:
  Numbering<const Storage*> numbers_;
};

}  // namespace tandem::internal::compiler
