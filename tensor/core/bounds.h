// What the host knows of the integers on a GPU. It has seen those that it
// uploaded, so labels that came from the CPU need no check there, and no wait.
#pragma once

#include <cstdint>
#include <span>

#include "tensor/core/array.h"
#include "tensor/core/op_call.h"
#include "tensor/ir/op.h"

namespace tandem::internal {

// These four are for an array that has just been made, and is its whole
// storage.
void note_bounds(const Array& array, int64_t lowest, int64_t highest);
void note_uploaded(const Array& array, const void* elements);
void note_copied(const Array& array, const Array& source);
// It is the sum or difference of `operands`, as `labels - 1` is.
void note_shifted(const Array& array, Op op, std::span<const Operand> operands);

bool has_bounds(const Array& array);
bool is_known_to_keep(const Array& array, const RangeRule& rule);

}  // namespace tandem::internal
