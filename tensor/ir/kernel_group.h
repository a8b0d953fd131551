// Kernels that share one launch. They compute what they would one after
// another, but a back end has more freedom:
//
// - Stages that pass nothing to each other may run side by side.
// - With `rows` above 1, it may take a few rows through all the stages before
//   it goes on to the next, so that each stage finds its inputs in a cache.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "tensor/ir/kernel.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal {

// A way to split a routine of two inputs into rows, so that it can compute a
// few at a time about as quickly as all at once.
struct RowCut {
  // Whether the result is a sum over all rows, as a weight's gradient is.
  bool sums() const { return steps[2] == 0; }

  int64_t rows = 0;
  // For both inputs and the result, the elements from one row to the next, or 0
  // if the rows share all of it.
  std::array<int64_t, 3> steps{};
  // Each row is the whole routine on a batch of one image. That takes a
  // workspace, so it can fail after earlier rows have been written.
  bool by_images = false;
};

// A group runs with `operands` pointers, and its temporaries are numbered after
// those. One stage writes each output and temporary, and only later ones read
// it.
//
// An output may share memory with an input as its own kernel allows. Earlier
// stages may read that input too, if they and the output keep rows apart.
struct KernelGroup {
  struct Stage {
    Kernel kernel;
    std::vector<int> pointers;  // The group's number for each of its operands.
    // A routine in place of the kernel. The group's `rows` is then above 1, and
    // divides the cut's. No output may share memory with its operands.
    std::optional<OpSpec> routine;
    RowCut cut;
  };

  std::vector<Stage> stages;
  int operands = 0;
  std::vector<int64_t> temporaries;  // The bytes of each.

  // If it is above 1, it divides each stage's outermost loop. What passes
  // between stages keeps rows apart, and so does every reduction that does not
  // reduce that loop.
  int64_t rows = 1;
};

// Whether each step of the outermost loop has a stretch of an array of `size`
// elements to itself, and those stretches divide the array evenly, in order.
bool keeps_rows_apart(const Shape& loops, const Shape& strides, int64_t size);

// A measure of a kernel's work: the values that it computes, loads or stores.
int64_t cost_of(const Kernel& kernel);

}  // namespace tandem::internal
