// The one include of a file that defines ops: the public ops to build on, the
// primitives and the tape, and the internal names that nearly every op uses.
#pragma once

// IWYU pragma: begin_exports
#include "autograd/factories.h"
#include "autograd/function.h"
#include "autograd/grad_mode.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "autograd/ops/checks.h"
#include "autograd/ops/primitives.h"
#include "autograd/precision.h"
#include "autograd/tape/function_node.h"
// IWYU pragma: end_exports

namespace tandem {

using internal::Array, internal::Layout, internal::Op;
using internal::array_of, internal::row_major, internal::wrap;
using internal::attach_function, internal::track;
using internal::fail, internal::wrap_dim;

// The dimensions before the last two, which are those of the matrices.
inline Shape batch_of(const Shape& of) { return {of.begin(), of.end() - 2}; }

}  // namespace tandem
