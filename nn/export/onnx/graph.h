// An ONNX graph under construction, as plain data.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "tensor/core/array.h"
#include "tensor/error.h"
#include "tensor/fail.h"
#include "tensor/ir/op.h"
#include "tensor/scalar.h"

namespace tandem::internal::onnx {

// An error of the exporter, as against one of the function that it records.
class Refusal : public Error {
 public:
  using Error::Error;
};

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  fail_as<Refusal>("export_onnx: ", parts...);
}

using Integers = std::vector<int64_t>;

inline Integers integers(const Shape& shape) {
  return {shape.begin(), shape.end()};
}

// The result of a node. Its shape is the one at the graph's batch size.
struct Value {
  int node = -1;
  DType dtype = DType::kFloat32;
  Shape shape;
};

struct Attribute {
  bool operator==(const Attribute&) const = default;

  std::string name;
  std::variant<int64_t, Integers, std::string> value;
};

struct Node {
  enum class Kind {
    kInput,
    kOperator,
    kWeight,   // `weight`
    kNumbers,  // `numbers`: sizes or a scalar, which may follow the batch size.
  };

  Kind kind;
  Value result;
  const char* origin;  // The primitive that it is a part of.

  std::string type;
  std::vector<int> inputs;
  std::vector<Attribute> attributes;
  Array weight;
  std::vector<Scalar> numbers;
};

// An input or an output.
struct Port {
  Value value;
  // For each dimension, a name if it follows the batch size. It may be empty.
  std::vector<std::string> symbols;
};

// Nodes are in order of use, and the inputs come first.
class Graph {
 public:
  // If the operator has several outputs, the value is its last.
  Value add(std::string type, const std::vector<Value>& arguments, DType dtype,
            const Shape& shape, std::vector<Attribute> attributes = {});
  Value add(Node node);

  Value input(DType dtype, const Shape& shape);
  Value weight(const Array& array);
  Value scalar(Scalar number, DType dtype);
  Value sizes(const Integers& list);  // An int64 vector.

  // An operator whose arguments broadcast, and whose result has the type of the
  // last, or is bool.
  Value map(std::string type, const std::vector<Value>& arguments,
            std::vector<Attribute> attributes = {});
  Value test(std::string type, const std::vector<Value>& arguments);

  // These add no node if nothing would change.
  Value cast(const Value& x, DType dtype);
  Value expand(const Value& x, const Shape& shape);
  Value reshape(const Value& x, const Shape& shape);
  Value transpose(const Value& x, const Shape& order);
  Value slice(const Value& x, int64_t axis, int64_t start, int64_t count);

  Value full(const Shape& shape, Scalar number, DType dtype);
  Value range(int64_t count, int64_t step = 1);  // int64: 0, step, 2 step...

  // Keeps the inputs, and what the outputs need.
  void prune();

  std::vector<Node> nodes;
  std::vector<Port> inputs, outputs;
  std::vector<Op> primitives;  // All that were recorded.
  int64_t batch = 0;
  const char* origin = "an output";  // Of the nodes added from now on.
};

int64_t element_type(DType dtype);  // ONNX's number for it.

}  // namespace tandem::internal::onnx
