// The routines that take indices: kGather, kScatterAdd, kPutRows and
// kCheckIndices.
#pragma once

#include <memory>

#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

std::unique_ptr<Executable> prepare_indexing(const OpSpec& spec);

}  // namespace tandem::internal::cpu
