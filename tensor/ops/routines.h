// The routines on arrays. Matmul, convolution, pooling and indexing bring their
// operands into the layouts that op.h promises a back end.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tensor/core/array.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal {

// The shape inference of the ops that users call. Each throws, in the words of
// `name`, if its arguments do not fit together.
Shape conv_shape(const char* name, const Shape& input, const Shape& weight,
                 const Window& window);
Shape conv_transpose_shape(const char* name, const Shape& input,
                           const Shape& weight, const Window& window,
                           Size2d output_padding);
Shape pool_shape(const char* name, const Shape& input, const Window& window);

// [B, M, K] by [B, K, N], or [M, K] by [K, N], of one type.
Array matmul(const Array& a, const Array& b);

// A convolution or pooling primitive, whose result has `shape`.
Array conv_or_pool(Op op, const Array& a, const Array& b, const Window& window,
                   const Shape& shape);

// kGather or kScatterAdd, whose result has `shape`. The indices are int64, have
// the picks' shape, and have been checked.
Array gather_or_scatter(Op op, const Array& values, const Array& indices,
                        const Shape& shape);

// kPutRows. The table is dense, and the row numbers are int64 and have been
// checked. The picks may have any layout, and may share the table's storage.
void put_rows(const Array& table, const Array& rows, const Array& picks);

// Throws, now or when the recording runs, if a value breaks the rule.
void check_range(const Array& values, const RangeRule& rule);

struct ResultType {
  Shape shape;
  DType dtype;
};

// Any other routine. Its inputs go to the back end with the strides that they
// have, and its outputs are row-major. Does nothing if an operand is empty, or
// if the back end or the recorder declines.
std::optional<RecycledVector<Array>> try_routine(
    Op op, std::span<const Array> inputs, std::span<const ResultType> results,
    const Attributes& attributes);

}  // namespace tandem::internal
