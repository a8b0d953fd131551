// The routines that multiply matrices.
#pragma once

#include <memory>

#include "tensor/cpu/row_source.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

// kPackMatrix rounds the number of columns up to a multiple of this.
inline constexpr int64_t kPackedColumns = 64;

// kPackedMatmul takes a row-major left operand with a row count in this range,
// and at least kMinPackedColumns on the right. With fewer rows the right
// operand is read in place, and with more, packing is a small part of the time.
inline constexpr int64_t kMinPackedRows = 5;
inline constexpr int64_t kMaxPackedRows = 128;
inline constexpr int64_t kMinPackedColumns = 16;

// Each tile of rows that `prepare_matmul_rows` computes rereads the right
// operand, so that has at most this many elements.
inline constexpr int64_t kMaxRowWeights = 1 << 16;

// Whether a float32 product is a gathered one, which fetches its operands
// ahead. That pays once they outgrow the caches. It is never packed, or run by
// rows.
bool is_large_matmul(const OpSpec& spec);

// kMatmul, and for float32 also kMatmulSum, kPackMatrix and kPackedMatmul.
std::unique_ptr<Executable> prepare_matmul(const OpSpec& spec);

// Prepares a matmul to compute a few rows of its result at a time.
std::unique_ptr<RowSource> prepare_matmul_rows(const OpSpec& spec);

}  // namespace tandem::internal::cpu
