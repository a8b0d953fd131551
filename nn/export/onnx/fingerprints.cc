#include <algorithm>
#include <cstring>
#include <span>
#include <string>

#include "absl/hash/hash.h"
#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/export/onnx/steps.h"

namespace tandem::internal::onnx {
namespace {

// Hashes each pair of elements, with SplitMix64's constants.
Tensor mix(const Tensor& a, const TensorOrScalar& b) {
  Tensor sum = a * 0x9e3779b97f4a7c15 + b;
  const Array& array = array_of(sum);
  for (uint64_t& x :
       std::span(static_cast<uint64_t*>(array.data()), array.numel())) {
    x = ((x ^ x >> 30) + 1) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    x ^= x >> 31;
  }
  return sum;
}

// An int64 stands for itself, and Add really adds, so that the indices which a
// graph computes for a view are the true ones.
Tensor hash_constant(const OnnxNode& node) {
  const DType dtype = node.result.dtype;
  const std::string bytes = elements_of(node);
  std::vector<int64_t> bits(bytes.size() / size_of(dtype));
  for (size_t i = 0, width = size_of(dtype); i < bits.size(); ++i) {
    std::memcpy(&bits[i], &bytes[i * width], width);
  }
  return dtype == DType::kInt64 ? tensor(bits)
                                : mix(tensor(bits), static_cast<int>(dtype));
}

Tensor hash_of(const OnnxNode& node, Tensors& hashes) {
  Tensor& hash = hashes[node.result.node];
  return hash.defined() ? hash
                        : hash = hash_constant(node).reshape(node.result.shape);
}

// Mixes the elements of each line along `dim`, which is -1 or -2, into one.
Tensor hash_lines(const Tensor& x, int64_t dim) {
  const Tensor places = arange(x.size(dim));
  return mix(x, dim == -1 ? places : places.unsqueeze(1)).sum(dim, true);
}

// The hashes of an operator's inputs. Those of a constant are made on demand.
struct Operands {
  const OnnxNode& node(size_t i) const { return graph.nodes[numbers[i]]; }
  size_t size() const { return numbers.size(); }

  Tensor operator[](size_t i) const { return hash_of(node(i), hashes); }
  Tensors all() const {
    Tensors each;
    for (size_t i = 0; i < size(); ++i) {
      each.push_back((*this)[i]);
    }
    return each;
  }

  // As hash_lines(), where a `dim` of 0 takes all the elements as one line.
  Tensor lines(size_t i, int64_t dim) const {
    constexpr int64_t kLargeWeight = 1 << 12;
    const auto compute = [&] {
      return dim == 0 ? hash_lines((*this)[i].flatten(), -1)
                      : hash_lines((*this)[i], dim);
    };
    const Array& weight = node(i).weight;
    if (!weight.defined() || weight.numel() < kLargeWeight) {
      return compute();
    }
    Integers key{dim, weight.offset()};
    key.insert(key.end(), weight.shape().begin(), weight.shape().end());
    key.insert(key.end(), weight.strides().begin(), weight.strides().end());
    auto& [kept, hash] = known[{weight.storage()->buffer.get(), key}];
    kept = weight;
    return hash.defined() ? hash : hash = compute();
  }

  const OnnxGraph& graph;
  const std::vector<int>& numbers;
  Tensors& hashes;
  WeightHashes& known;
};

// For an operator whose every element may depend on all of its operands.
Tensor hash_opaque(Tensor hash, const Operands& in, const Shape& shape) {
  for (size_t i = 0; i < in.size(); ++i) {
    for (const int64_t size : in.node(i).result.shape) {
      hash = size != 1 ? mix(hash, size) : hash;
    }
    hash = mix(hash, in.lines(i, 0));
  }
  return mix(hash, arange(numel(shape)));
}

Tensor hash_operator(const OnnxNode& node, const Operands& in) {
  const Shape& shape = node.result.shape;
  // Only its place tells one of the graph's inputs from another.
  size_t kind = absl::HashOf(node.type, in.size() == 0 ? node.result.node : 0);
  int64_t axis = 0;
  bool adds = false;
  for (const auto& [name, value] : node.attributes) {
    kind = absl::HashOf(kind, name, value);
    axis = name == "axis" ? std::get<int64_t>(value) : axis;
    adds = adds || name == "reduction";
  }
  const auto is = [&](auto... types) { return ((node.type == types) || ...); };
  const auto number = [&](size_t i) { return in[i].item<int64_t>(); };
  // Any index will do: one that is a hash picks alike in both graphs.
  const auto places = [&] { return in[1].remainder(in[0].size(axis)); };
  // Sums and maxima are true ones, so that they may go in stages, and so that
  // of one term they are that term.
  // clang-format off
  if (is("Reshape"))         { return in[0]; }
  if (is("Expand"))          { return in[0].expand(shape); }
  if (is("Transpose"))       { return in[0].permute(Shape(std::get<Integers>(node.attributes[0].value))); }
  if (is("Slice"))           { return in[0].index_select(number(3), arange(number(1), number(2))); }
  if (is("Concat"))          { return cat(in.all(), axis); }
  if (is("Range"))           { return arange(shape[0]) * in[2]; }
  if (is("Gather"))          { return in[0].index_select(axis, places().flatten()); }
  if (is("GatherElements"))  { return in[0].gather(axis, places()); }
  if (is("ScatterElements")) { return adds ? in[0].scatter_add(axis, places(), in[2]) : in[0].scatter(axis, places(), in[2]); }
  if (is("Add"))             { return in[0] + in[1]; }
  if (is("ReduceSum"))       { return in[0].sum(Shape(in[1].to_vector<int64_t>()), true); }
  if (is("ReduceMax"))       { return in[0].amax(Shape(in[1].to_vector<int64_t>()), true); }
  if (is("MatMul"))          { return mix(in.lines(0, -1), in.lines(1, -2)); }
  // clang-format on
  Tensor hash = full({}, kind, {DType::kInt64});
  if (!node.is_pointwise) {
    return hash_opaque(hash, in, shape);
  }
  for (const Tensor& operand : in.all()) {
    hash = mix(hash, operand);
  }
  return hash;
}

// The hashes of each output. Throws if an operand does not fit its operator.
Tensors fingerprints(const OnnxGraph& graph, WeightHashes& known) {
  std::vector<int> last_use(graph.nodes.size());
  for (const OnnxNode& node : graph.nodes) {
    for (const int input : node.inputs) {
      last_use[input] = node.result.node;
    }
  }
  for (const Port& output : graph.outputs) {
    last_use[output.value.node] = -1;
  }
  Tensors hashes(graph.nodes.size());
  for (const OnnxNode& node : graph.nodes) {
    const auto& [place, dtype, shape] = node.result;
    check_shape("export_onnx", shape);
    if (numel(shape) == 0) {
      hashes[place] = arange(0).reshape(shape);
    } else if (!node.is_constant()) {
      hashes[place] = hash_operator(node, {graph, node.inputs, hashes, known})
                          .reshape(shape);
    }
    for (const int input : node.inputs) {
      hashes[input] = last_use[input] == place ? Tensor() : hashes[input];
    }
  }
  Tensors outputs;
  for (const Port& output : graph.outputs) {
    outputs.push_back(hash_of(graph.nodes[output.value.node], hashes));
  }
  return outputs;
}

}  // namespace

bool same_fingerprints(const OnnxGraph& a, const OnnxGraph& b,
                       WeightHashes& known) try {
  return std::ranges::equal(fingerprints(a, known), fingerprints(b, known),
                            [](const Tensor& x, const Tensor& y) {
                              return (x == y).all().item<bool>();
                            });
} catch (const OutOfMemoryError&) {
  throw;
} catch (const Error&) {
  return false;
}

}  // namespace tandem::internal::onnx
