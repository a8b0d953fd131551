// The passes that only save time or memory, in the order that they run. Each is
// defined in a file of its name. `CompileOptions::tuning` turns them all off.
#pragma once

#include "compiler/graph.h"
#include "compiler/schedule.h"
#include "tensor/runtime/find_backend.h"

namespace tandem::internal::compiler {

// All that a pass knows of a device. Tests make up their own limits.
using LimitsOf = const DeviceLimits& (*)(Device device);

// Lets the readers of a clone read the original, if neither is ever written to
// and the clone does not outlive the graph. An op saves such a clone for its
// backward pass when the caller is free to change the original.
Graph forward_copies(Graph graph);

// Lets a bfloat16 product read a float32 weight, and write a float32 gradient,
// in place of the casts that autocast puts around it. It rounds as they would,
// while it waits for its arithmetic, and each cast was a pass over memory.
Graph fold_casts(Graph graph, LimitsOf limits = limits_of);

// Turns a sum of thin matmuls into one: a b + c d = [a c] [b; d]. An unrolled
// RNN adds such a product to a weight's gradient at each time step. Each would
// write the whole gradient, and each add would read it twice. This reorders a
// sum, so it skips matmuls recorded without `allow_reordered_sums`.
Graph merge_products(Graph graph, LimitsOf limits = limits_of);

// Packs a matrix once for all the thin matmuls that use it as right operand,
// such as a recurrent layer's weight. Each would otherwise pack it again. The
// packed copy is an ordinary value, so it is freed after its last use.
Graph pack_weights(Graph graph, LimitsOf limits = limits_of);

// Moves each pointwise op on a single element down to its first reader, or to
// the end. Reading a reduction ends the kernel that computes it, so without
// this the division in a mean loss would split the forward pass from the
// backward.
Graph delay_scalar_ops(Graph graph);

// Rematerialisation: gives each reader of a cheap pointwise result its own copy
// of the op, which then fuses into that reader. Batch norm, for one, subtracts
// the mean in four kernels and stores the difference in none. For a large
// tensor, the sigmoid in a SiLU's backward pass counts as cheap too. The
// originals are left for `eliminate_dead_code`.
Graph duplicate_cheap_ops(Graph graph, LimitsOf limits = limits_of);

// Spaces out the rows of a large matmul's operands and result, where the device
// wants their distance to be a round number: logits over 50,257 tokens get rows
// of 50,264. Only a value that stays inside the graph can change its layout.
Graph pad_rows(Graph graph, LimitsOf limits = limits_of);

// Finishes one branch of work before it starts another, if that lowers the peak
// of memory. The gradient of `a + b` needs neither value, for instance, so a's
// backward pass can run, and free what a saved, before b's forward pass.
Schedule reorder_for_memory(Schedule schedule);

// Row fusion. Reading a reduction ends a kernel, so `x.softmax(1)` is three:
// the maximum, the exponentials with their sum, and the division. But each row
// of one needs only the same row of the others. Such kernels become the stages
// of one task, which takes a few rows through all of them while those are in a
// cache. Memory is then read once, and the exponentials are never stored whole.
//
// A routine that has `row_cuts` can be a stage too. In `relu(linear(x))` each
// few rows of the product get their bias and activation, its *epilogue*, while
// they are in a cache. In a MobileNet's backward pass, each image goes through
// a norm's gradient, both gradients of a convolution and the next norm's sums.
Schedule fuse_rows(Schedule schedule, LimitsOf limits = limits_of);

// Has a kernel compute a large value again, if that moves fewer bytes than to
// load it. Unlike `duplicate_cheap_ops`, this knows what the kernel loads
// anyway. A batch norm's backward pass reads the norm's input, for instance, so
// it can tell where the ReLU after it was positive without reading that too.
Schedule recompute_in_readers(Schedule schedule, LimitsOf limits = limits_of);

// Lets small kernels share a launch. Each waits until another kind of task
// needs it, and those that are then due become the stages of one task: the
// updates of all of a model's biases, say, or the arithmetic on a batch norm's
// moments. What they pass among themselves needs no buffer of its own. Where
// the device `batches_updates`, a whole optimizer step is one launch.
Schedule batch_small_kernels(Schedule schedule, LimitsOf limits = limits_of);

}  // namespace tandem::internal::compiler
