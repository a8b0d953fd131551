// What ops cannot assume of memory that another library shares through DLPack:
// that two storages lie apart, and that a bool's byte is 0 or 1.
#pragma once

#include "tensor/array.h"
#include "tensor/op_call.h"

namespace tandem::internal {

// Whether two storages are both shared, and have bytes in common.
bool overlap_in_shared_memory(const Storage& a, const Storage& b);

inline bool has_foreign_bools(const Array* array) {
  return array != nullptr && array->dtype() == DType::kBool &&
         array->storage()->buffer != nullptr &&
         array->storage()->buffer->shared;
}

// As apply(), but reads such inputs through copies in which true is 1.
void apply_to_foreign_bools(const OpCall& call);

}  // namespace tandem::internal
