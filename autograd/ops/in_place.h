// What the ops that write to existing tensors share.
#pragma once

#include "absl/functional/function_ref.h"
#include "autograd/tensor.h"
#include "tensor/ir/op.h"

namespace tandem::internal {

// The tensor whose history a write to this one renews.
Tensor base_of(const Tensor& tensor);

// Throws if the write concerns autograd but cannot be differentiated, or if it
// would be lost in a copy that unfold() made.
bool is_tracked_write(const char* name, const Tensor& target,
                      const TensorOrScalar& source);

// target = op(target, operand), in place. Returns `target`.
Tensor update(const char* name, Op op, const Tensor& target,
              const TensorOrScalar& operand);

// The in-place form of any op: gives `target` the value of `op(target)`, which
// has its shape. `reads_tracked` says that another operand requires grad.
Tensor update_with(const char* name, const Tensor& target,
                   absl::FunctionRef<Tensor(const Tensor&)> op,
                   bool reads_tracked = false);

// Writes `values` where `mask` is set. Both broadcast to the target's shape,
// and are on its device. The values have its type.
void write_where(const char* name, const Tensor& target, const Tensor& mask,
                 const Tensor& values);

// Sees the memory that `target` spans as a table with rows of `values`' length,
// and writes the values, [P, length], to the rows numbered `rows`, [P]. Those
// must lie within the target. Of values for one row, the last counts.
void put_rows(const char* name, const Tensor& target, const Tensor& rows,
              const Tensor& values);

// Comes between a tracked write to `base` and the attaching of its node. If a
// recording fails before that write, the tensor gets back the history that goes
// with its old value.
void count_rewrite(const Tensor& base);

// Comes after that attaching. If `base` is a mirror, the write has also reached
// the tensor that it reflects, which then needs a new history too.
void pass_on_rewrite(const char* name, const Tensor& base);

}  // namespace tandem::internal
