// The primitives on arrays. Each works out the shape, type and layout of its
// result, and passes an `OpCall` to `apply`.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tensor/core/array.h"
#include "tensor/core/op_call.h"
#include "tensor/generator.h"
#include "tensor/ir/op.h"
#include "tensor/ir/op_spec.h"
#include "tensor/ir/random_bits.h"

namespace tandem::internal {

// Filling arrays, and copying them to other layouts, types and devices.

// Writes `source`, converted and broadcast, to part or all of a new array.
void initialize(const Array& target, Operand source);

Array full(const Layout& layout, Scalar value, DType dtype, Device device);
Array iota(const Shape& shape, DType dtype, Device device);

// Always a new storage.
Array copy(const Array& array, const Layout& layout, DType dtype);
Array copy_to(const Array& array, Device device);
Array pinned_copy(const Array& array);  // In host memory that a GPU can read.

// Writes the elements to the host, row-major and converted to `dtype`. If they
// are pending, the recording runs first, and is told that `reader` was why.
void download(const Array& array, DType dtype, void* elements,
              const char* reader);

// `array` itself if it is laid out so, else a copy that is.
Array with_layout(const Array& array, const Layout& layout);

// Pointwise primitives on arrays: the shape, type and layout of
// their results, and the errors for operands that do not fit.

// The type that `op` computes in, by PyTorch's promotion rules.
DType compute_dtype(Op op, std::span<const Operand> inputs);

// A new array, laid out like the largest input. At least one is an array.
Array pointwise(Op op, std::span<const Operand> inputs);

// Throws unless the result of `op` can be written to `target`.
void check_writable(const char* name, const Array& target, Op op,
                    std::span<const Operand> inputs);

// Writes the result to `target`, as if all inputs were read first, and counts
// a new version of its storage by `name`.
void pointwise_into(const char* name, const Array& target, Op op,
                    std::span<const Operand> inputs);

// Sums and maxima of arrays.

// Reduces to `shape`, which is the array's with some sizes set to 1. Integers
// sum as int64. The maximum of no elements must not be asked for.
Array reduce(Op op, const Array& array, const Shape& shape);

// The routines on arrays. Matmul, convolution, pooling and indexing bring their
// operands into the layouts that op.h promises a back end.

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

// The process's RNG, which is counter-based. Each element drawn takes the next
// counter, when the op is called, whether it then executes or is recorded.

// Hashing the seed keeps the numbers of nearby seeds far apart.
constexpr Draws start_of(uint64_t seed) { return {random_bits(seed, 0), 0}; }

void set_rng(Draws next);
Draws take_draws(int64_t count);

// Takes one draw, on the host.
uint64_t take_bits();

// 0 to count - 1, shuffled with that many of `draws`. It is ready at once, and
// on the CPU.
Array permutation(int64_t count, Draws draws);

// `op` is kUniform, kNormal or kRandomInt, which alone uses `range`.
Array random_array(Op op, const Layout& layout, DType dtype, Device device,
                   uint64_t range = 0);

}  // namespace tandem::internal
