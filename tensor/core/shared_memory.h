// What ops cannot assume of memory that other code shares, as through DLPack:
// that two storages lie apart, and that a bool's byte is 0 or 1.
#pragma once

#include "tensor/core/array.h"
#include "tensor/core/op_call.h"

namespace tandem::internal {

// Hands an array's memory to other code, and returns its first element.
// `reason`, a literal, names the graph break. The memory counts as shared until
// each such call has had its stop_sharing(), which any thread may make.
void* share_memory(const Array& array, const char* reason);
void stop_sharing(const Array& array);

// Whether two storages are both shared, and have bytes in common.
bool overlap_in_shared_memory(const Storage& a, const Storage& b);

inline bool has_foreign_bools(const Array* array) {
  return array != nullptr && array->dtype() == DType::kBool &&
         array->storage()->is_shared();
}

// As apply(), but reads such inputs through copies in which true is 1.
void apply_to_foreign_bools(const OpCall& call);

// Records an op that reads or writes shared memory. Other code may write there
// before the recording runs, so the op is given copies, or is run at once.
void record_with_shared_memory(const OpCall& call, Recorder& recorder);

}  // namespace tandem::internal
