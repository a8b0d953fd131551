// Turns the specs of pointwise ops, generators and reductions into a kernel.
//
// Each op has a loop over its elements, in the memory order of its largest
// array. A *walk* is the sequence of offsets at which that loop visits an
// operand, written as a coalesced layout. Walks forget shapes, so two ops touch
// the same element at the same moment exactly when their walks are equal,
// whatever reshapes and transposes lie between them. A dense [2, 3] and its
// reshape to [6] both have the walk 0, 1, ... 5.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tensor/ir/kernel.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal {

struct Walks {
  explicit Walks(const OpSpec& spec);

  std::vector<Layout> inputs;
  Layout output;
  Layout index;  // Row-major positions; generators only.
  Shape loops;   // The fewest loops that express all of them.
};

// The fewest loops that split both nests further, if there are any: [6, 4] and
// [2, 12] give [2, 3, 4], but [6, 4] and [4, 6] give none.
std::optional<Shape> common_loops(const Shape& a, const Shape& b);

class KernelBuilder {
 public:
  // `loops` must express every walk that follows.
  explicit KernelBuilder(const Shape& loops) { kernel_.loops = loops; }

  Kernel::Ref load(const OperandType& operand, const Layout& walk);

  // Adds the op's arithmetic, except for work that the kernel does already. For
  // a reduction, returns the value to reduce.
  Kernel::Ref compute(const OpSpec& spec, const Walks& walks,
                      std::span<const Kernel::Ref> inputs);

  void store(const OpSpec& spec, const Walks& walks, Kernel::Ref value);

  const Kernel& kernel() const { return kernel_; }

 private:
  Kernel::Ref add_input(Kernel::Source source, DType dtype, const Layout& walk);
  Kernel::Ref emit(Kernel::Instruction instruction);
  Kernel::Ref cast(Kernel::Ref value, DType dtype);
  Shape strides_of(const Layout& walk) const;

  Kernel kernel_;
};

// The kernel of one op.
Kernel make_kernel(const OpSpec& spec);

}  // namespace tandem::internal
