#include "nn/export/onnx/fingerprints.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "absl/hash/hash.h"
#include "nn/export/onnx/model_file.h"
#include "tensor/core/op_call.h"

namespace tandem::internal::onnx {
namespace {

struct DoesNotFit {};

void require(bool fits) {
  if (!fits) {
    throw DoesNotFit();
  }
}

// SplitMix64's finaliser.
uint64_t mix(uint64_t a, uint64_t b) {
  uint64_t x = a * 0x9e3779b97f4a7c15 + b + 1;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

// An int64 stands for itself, and Add really adds, so that the indices which a
// graph computes for a view are the true ones.
uint64_t of_constant(uint64_t bits, DType dtype) {
  return dtype == DType::kInt64 ? bits : mix(static_cast<int>(dtype), bits);
}

uint64_t of_number(Scalar number, DType dtype) {
  const int64_t word = scalar_word(number, dtype);
  uint64_t bits = 0;
  std::memcpy(&bits, &word, size_of(dtype));
  return of_constant(bits, dtype);
}

// Calls `visit(i, place)` for each element of a strided view, in order.
template <class Visit>
void for_each_place(const Layout& layout, int64_t place, Visit visit) {
  Shape index = Shape::filled(layout.shape.size(), 0);
  for (int64_t i = 0, count = numel(layout.shape); i < count; ++i) {
    visit(i, place);
    for (size_t d = index.size(); d-- > 0;) {
      place += layout.strides[d];
      if (++index[d] < layout.shape[d]) {
        break;
      }
      place -= std::exchange(index[d], 0) * layout.strides[d];
    }
  }
}

Hashes viewed(const Hashes& all, const Layout& layout, int64_t offset = 0) {
  Hashes part(numel(layout.shape));
  for_each_place(layout, offset,
                 [&](int64_t i, int64_t place) { part[i] = all[place]; });
  return part;
}

// How a row-major tensor of the shape `from` is broadcast to `to`.
Layout stretched(const Shape& from, const Shape& to) {
  require(broadcasts_to(from, to));
  return broadcast(row_major(from), to);
}

// A shape as [outer, size, inner] around one axis.
struct Lines {
  Lines(const Shape& shape, int64_t axis) : size(shape[axis]) {
    for (int64_t d = 0; d < std::ssize(shape); ++d) {
      (d < axis ? outer : inner) *= d == axis ? 1 : shape[d];
    }
  }

  // Any index will do: one that is a hash picks alike in both graphs.
  int64_t place(int64_t line, uint64_t index, int64_t within) const {
    require(size > 0);
    return (line * size + index % size) * inner + within;
  }

  int64_t outer = 1, size, inner = 1;
};

class Evaluator {
 public:
  Evaluator(const Graph& graph, const std::vector<Hashes>& values,
            const Node& node)
      : graph_(graph),
        values_(values),
        node_(node),
        shape_(node.result.shape) {}

  Hashes evaluate() const {
    require(std::ranges::all_of(shape_, [](int64_t n) { return n >= 0; }));
    Hashes result = numel(shape_) == 0                    ? Hashes()
                    : node_.kind == Node::Kind::kOperator ? of_operator()
                                                          : of_source();
    require(std::ssize(result) == numel(shape_));
    return result;
  }

 private:
  const Hashes& in(size_t i) const { return values_[node_.inputs[i]]; }
  const Shape& in_shape(size_t i) const {
    return graph_.nodes[node_.inputs[i]].result.shape;
  }

  int64_t axis() const {
    const auto found =
        std::ranges::find(node_.attributes, "axis", &Attribute::name);
    return found != node_.attributes.end() ? std::get<int64_t>(found->value)
                                           : 0;
  }

  uint64_t kind() const {
    uint64_t hash = absl::HashOf(node_.type);
    for (const Attribute& attribute : node_.attributes) {
      hash = absl::HashOf(hash, attribute.name, attribute.value);
    }
    return hash;
  }

  Hashes numbered(uint64_t seed) const {
    Hashes result(numel(shape_));
    for (size_t i = 0; i < result.size(); ++i) {
      result[i] = mix(seed, i);
    }
    return result;
  }

  Hashes of_source() const {
    const DType dtype = node_.result.dtype;
    if (node_.kind == Node::Kind::kInput) {
      return numbered(absl::HashOf(node_.result.node));
    }
    Hashes result;
    result.reserve(numel(shape_));
    for (const Scalar number : node_.numbers) {
      result.push_back(of_number(number, dtype));
    }
    const std::string bytes =
        node_.weight.defined() ? elements_of(node_.weight) : "";
    for (size_t at = 0, width = size_of(dtype); at < bytes.size();
         at += width) {
      uint64_t bits = 0;
      std::memcpy(&bits, &bytes[at], width);
      result.push_back(of_constant(bits, dtype));
    }
    return result;
  }

  Hashes of_operator() const {
    const auto is_one_of = [&](auto... types) {
      return ((node_.type == types) || ...);
    };
    // clang-format off
    if (is_one_of("Reshape"))                  { return in(0); }
    if (is_one_of("Expand"))                   { return viewed(in(0), stretched(in_shape(0), shape_)); }
    if (is_one_of("Transpose"))                { return transpose(); }
    if (is_one_of("Slice"))                    { return slice(); }
    if (is_one_of("Concat"))                   { return concatenate(); }
    if (is_one_of("Range"))                    { return range(); }
    if (is_one_of("Gather", "GatherElements")) { return gather(); }
    if (is_one_of("ScatterElements"))          { return scatter(); }
    if (is_one_of("ReduceSum", "ReduceMax"))   { return reduce(); }
    if (is_one_of("MatMul"))                   { return matmul(); }
    // clang-format on
    return is_one_of("Conv", "ConvTranspose", "MaxPool", "Pad", "Softmax",
                     "CumSum", "TopK", "ArgMin", "ArgMax")
               ? opaque()
               : pointwise();
  }

  Hashes transpose() const {
    const Layout from = row_major(in_shape(0));
    Layout to;
    for (const int64_t d : std::get<Integers>(node_.attributes[0].value)) {
      to.shape.push_back(from.shape[d]);
      to.strides.push_back(from.strides[d]);
    }
    return viewed(in(0), to);
  }

  Hashes slice() const {
    const uint64_t start = in(1)[0], end = in(2)[0], d = in(3)[0];
    Layout layout = row_major(in_shape(0));
    require(start <= end && std::cmp_less_equal(end, layout.shape[d]));
    layout.shape[d] = static_cast<int64_t>(end - start);
    return viewed(in(0), layout, start * layout.strides[d]);
  }

  Hashes concatenate() const {
    const int64_t outer = Lines(shape_, axis()).outer;
    Hashes result;
    for (int64_t line = 0; line < outer; ++line) {
      for (size_t i = 0; i < node_.inputs.size(); ++i) {
        const int64_t length = std::ssize(in(i)) / outer;
        result.insert(result.end(), in(i).begin() + line * length,
                      in(i).begin() + (line + 1) * length);
      }
    }
    return result;
  }

  Hashes range() const {
    Hashes result(shape_[0]);
    for (size_t i = 0; i < result.size(); ++i) {
      result[i] = i * in(2)[0];
    }
    return result;
  }

  // Gather has one index for a whole line, and GatherElements one for each.
  Hashes gather() const {
    const Lines from(in_shape(0), axis());
    const bool by_lines = node_.type == "Gather";
    const int64_t count = by_lines ? std::ssize(in(1)) : shape_[axis()];
    Hashes result(from.outer * count * from.inner);
    require(by_lines || result.size() == in(1).size());
    for (int64_t i = 0; i < std::ssize(result); ++i) {
      const int64_t line = i / from.inner;
      const uint64_t index = in(1)[by_lines ? line % count : i];
      result[i] = in(0)[from.place(line / count, index, i % from.inner)];
    }
    return result;
  }

  Hashes scatter() const {
    const Lines to(in_shape(0), axis()), from(in_shape(2), axis());
    require(in_shape(1) == in_shape(2) && from.outer == to.outer &&
            from.inner == to.inner);
    const bool adds =
        std::ranges::count(node_.attributes, "reduction", &Attribute::name) > 0;
    Hashes result = in(0);
    for (int64_t i = 0; i < std::ssize(in(2)); ++i) {
      uint64_t& element =
          result[to.place(i / to.inner / from.size, in(1)[i], i % to.inner)];
      element = in(2)[i] + (adds ? element : 0);
    }
    return result;
  }

  // A true sum and a true maximum, so that it may go in stages, and so that of
  // one term it is that term.
  Hashes reduce() const {
    const bool adds = node_.type == "ReduceSum";
    const Hashes& terms = in(0);
    Hashes result(numel(shape_));
    for_each_place(stretched(shape_, in_shape(0)), 0,
                   [&](int64_t i, int64_t place) {
                     result[place] = adds ? result[place] + terms[i]
                                          : std::max(result[place], terms[i]);
                   });
    return result;
  }

  // Each element depends on one row and one column.
  Hashes matmul() const {
    const auto lines = [&](size_t i, size_t summed) {
      Shape shape = in_shape(i);
      const Lines along(shape, shape.size() - summed);
      shape[shape.size() - summed] = 1;
      Hashes all(numel(shape));
      for (int64_t j = 0; j < std::ssize(in(i)); ++j) {
        uint64_t& line =
            all[j / along.inner / along.size * along.inner + j % along.inner];
        line = mix(line, in(i)[j]);
      }
      return viewed(all, stretched(shape, shape_));
    };
    Hashes result = lines(0, 1);
    const Hashes columns = lines(1, 2);
    for (size_t i = 0; i < result.size(); ++i) {
      result[i] = mix(result[i], columns[i]);
    }
    return result;
  }

  // Each element depends on all of the operands.
  Hashes opaque() const {
    uint64_t hash = kind();
    for (size_t i = 0; i < node_.inputs.size(); ++i) {
      for (const int64_t size : in_shape(i)) {
        hash = size == 1 ? hash : mix(hash, size);
      }
      for (const uint64_t element : in(i)) {
        hash = mix(hash, element);
      }
    }
    return numbered(hash);
  }

  Hashes pointwise() const {
    const bool adds = node_.type == "Add";
    Hashes result(numel(shape_), adds ? 0 : kind());
    for (size_t k = 0; k < node_.inputs.size(); ++k) {
      const Hashes& operand = in(k);
      for_each_place(stretched(in_shape(k), shape_), 0,
                     [&](int64_t i, int64_t place) {
                       result[i] = adds ? result[i] + operand[place]
                                        : mix(result[i], operand[place]);
                     });
    }
    return result;
  }

  const Graph& graph_;
  const std::vector<Hashes>& values_;
  const Node& node_;
  const Shape& shape_;
};

}  // namespace

std::optional<std::vector<Hashes>> fingerprints(const Graph& graph) try {
  std::vector<int> uses(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    for (const int input : node.inputs) {
      ++uses[input];
    }
  }
  for (const Port& output : graph.outputs) {
    ++uses[output.value.node];
  }
  std::vector<Hashes> values;
  for (const Node& node : graph.nodes) {
    values.push_back(Evaluator(graph, values, node).evaluate());
    for (const int input : node.inputs) {
      if (--uses[input] == 0) {
        values[input] = Hashes();
      }
    }
  }
  std::vector<Hashes> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Port& output : graph.outputs) {
    outputs.push_back(values[output.value.node]);
  }
  return outputs;
} catch (const DoesNotFit&) {
  return std::nullopt;
}

}  // namespace tandem::internal::onnx
