// The kernel IR: one loop nest whose body loads inputs, does pointwise work,
// and stores or reduces results. An eager op is a kernel of one op, and the
// compiler fuses many into one.
#pragma once

#include <cstdint>
#include <vector>

#include "tensor/dtype.h"
#include "tensor/ir/op.h"
#include "tensor/shape.h"

namespace tandem::internal {

// It is run with a pointer for each array or scalar input, in order, and then
// one for each output.
//
// An output may share memory with an input of the same strides and element
// size, if no instruction after the output's own, and no output, reads that
// input.
struct Kernel {
  // Names an input or the result of an instruction.
  struct Ref {
    bool is_input = false;
    int index = 0;

    bool operator==(const Ref&) const = default;
  };

  enum class Source : uint8_t {
    kArray,
    kScalar,
    kIndex,  // No memory: the value is the offset that the strides give.
  };

  struct Input {
    Source source;
    DType dtype;
    Shape strides;  // One for each loop.
  };

  // Operands have the types that `input_dtype` gives, except for kCopy, which
  // converts any type to `dtype`. Only kCopy has a half type.
  struct Instruction {
    Op op;
    DType dtype;
    std::vector<Ref> operands;

    bool operator==(const Instruction&) const = default;
  };

  struct Output {
    // kCopy stores. kSum and kMax reduce the loops of stride 0, into an array
    // that is dense.
    Op op;
    Ref value;
    Shape strides;
  };

  DType dtype_of(Ref ref) const;

  Shape loops;  // Outermost first.
  std::vector<Input> inputs;
  std::vector<Instruction> instructions;
  std::vector<Output> outputs;
};

}  // namespace tandem::internal
