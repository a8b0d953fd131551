// The routines that multiply matrices.
#pragma once

#include <memory>

#include "tensor/cpu/row_source.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

// kMatmul, and for float32 also kMatmulSum and kPackedMatmul.
std::unique_ptr<Executable> prepare_matmul(const OpSpec& spec);

std::unique_ptr<Executable> prepare_pack_matrix(const OpSpec& spec);

// For its `RowCut` that is not by images.
std::unique_ptr<RowSource> prepare_matmul_rows(const OpSpec& spec);

}  // namespace tandem::internal::cpu
