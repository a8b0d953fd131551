// An ONNX graph under construction, as plain data.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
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

// The result of a node. Its shape is the one at the graph's `point`.
struct OnnxValue {
  int node = -1;
  DType dtype = DType::kFloat32;
  Shape shape;
};

struct Attribute {
  bool operator==(const Attribute&) const = default;

  std::string name;
  std::variant<int64_t, Integers, std::string, std::vector<std::string>> value;
};

struct OnnxNode {
  enum class Kind {
    kInput,
    kOperator,
    kOutput,   // Of its input, an operator. Its attribute says which.
    kOmitted,  // An optional input of an operator.
    kWeight,   // `weight`
    kNumbers,  // `numbers`: sizes or a scalar, which may follow the free sizes.
  };

  bool is_constant() const {
    return kind == Kind::kWeight || kind == Kind::kNumbers;
  }

  Kind kind;
  OnnxValue result;
  const char* origin;  // The primitive that it is a part of.

  std::string type;
  std::vector<int> inputs;
  std::vector<Attribute> attributes;
  Array weight;
  std::vector<Scalar> numbers;
  bool is_pointwise = false;
};

std::string elements_of(const OnnxNode& constant);  // Row-major.

// An input or an output.
struct Port {
  OnnxValue value;
  // For each dimension, a name if it follows the free sizes. It may be empty.
  std::vector<std::string> symbols;
};

// Of a weight, a file holds only the parts that are read, unless those depend
// on a free size. A part is told by its offset and its number of elements.
using WeightParts =
    std::map<const Buffer*, std::set<std::pair<int64_t, int64_t>>>;
using WholeWeights = std::set<const Buffer*>;

// Nodes are in order of use, and the inputs come first.
class OnnxGraph {
 public:
  // If the operator has several outputs, the value is its first.
  OnnxValue add(std::string type, const std::vector<OnnxValue>& arguments,
                DType dtype, const Shape& shape,
                std::vector<Attribute> attributes = {});
  OnnxValue add(OnnxNode node);
  OnnxValue output(const OnnxValue& first, int64_t index, DType dtype,
                   const Shape& shape);
  OnnxValue omitted();

  OnnxValue input(DType dtype, const Shape& shape);
  OnnxValue weight(const Array& array);
  OnnxValue scalar(Scalar number, DType dtype);
  OnnxValue sizes(const Integers& list);  // An int64 vector.

  // A pointwise operator. By default its result has its last argument's type.
  OnnxValue map(std::string type, const std::vector<OnnxValue>& arguments,
                std::vector<Attribute> attributes = {},
                std::optional<DType> dtype = {});
  OnnxValue test(std::string type, const std::vector<OnnxValue>& arguments) {
    return map(std::move(type), arguments, {}, DType::kBool);
  }

  // These add no node if nothing would change.
  OnnxValue cast(const OnnxValue& x, DType dtype);
  OnnxValue expand(const OnnxValue& x, const Shape& shape);
  OnnxValue reshape(const OnnxValue& x, const Shape& shape);
  OnnxValue transpose(const OnnxValue& x, const Shape& order);
  OnnxValue slice(const OnnxValue& x, int64_t axis, int64_t start,
                  int64_t count);

  OnnxValue full(const Shape& shape, Scalar number, DType dtype);
  OnnxValue range(int64_t count,
                  int64_t step = 1);  // int64: 0, step, 2 step...

  // Keeps the inputs, and what the outputs need.
  void prune();

  std::vector<OnnxNode> nodes;
  std::vector<Port> inputs, outputs;
  std::vector<Op> primitives;  // All that were translated.
  Integers point;              // The values of the free sizes.
  WeightParts weight_parts;
  const char* origin = "an output";  // Of the nodes added from now on.
};

int64_t element_type(DType dtype);  // ONNX's number for it.

}  // namespace tandem::internal::onnx
