#include "nn/export/onnx/memory.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tandem::internal::onnx {
namespace {

// From the largest stride to the smallest. A dimension of size 1 keeps its
// place, whatever its stride.
Shape order_in_memory(const Layout& layout) {
  Shape order = layout.shape, moving;
  std::iota(order.begin(), order.end(), 0);
  std::ranges::copy_if(order, std::back_inserter(moving),
                       [&](int64_t d) { return layout.shape[d] > 1; });
  std::ranges::stable_sort(moving, std::greater(),
                           [&](int64_t d) { return layout.strides[d]; });
  const int64_t* next = moving.begin();
  for (int64_t& d : order) {
    d = layout.shape[d] > 1 ? *next++ : d;
  }
  return order;
}

}  // namespace

Memory::Memory(const compiler::CapturedCall& call, OnnxGraph& graph,
               const WholeWeights& whole_weights)
    : call_(call),
      graph_(graph),
      whole_weights_(whole_weights),
      contents_(call.graph.values.size()) {
  for (const OpNode& node : call.graph.nodes) {
    contents_[node.output().value].base = node.base;
  }
}

OnnxValue Memory::weight(const View& view) {
  const compiler::Value& value = call_.graph.values[view.value];
  auto storage =
      std::make_shared<Storage>(value.device, value.dtype, value.size);
  storage->buffer = call_.buffers[view.value];
  return graph_.weight(Array(std::move(storage), view.layout, view.offset));
}

OnnxValue Memory::read_unexpanded(View view) {
  auto& [shape, strides] = view.layout;
  for (size_t d = 0; d < shape.size(); ++d) {
    shape[d] = strides[d] == 0 ? 1 : shape[d];
  }
  const auto [read, is_new] = contents_[view.value].reads.try_emplace(
      {view.offset, integers(shape), integers(strides)});
  return is_new ? read->second = extract(view) : read->second;
}

OnnxValue Memory::extract(const View& view) {
  const Layout& layout = view.layout;
  std::optional<Part>& whole = contents_[view.value].whole;
  // A weight is stored as it is first read, and a slice without the rest.
  const Buffer* buffer = call_.buffers[view.value].get();
  if (buffer != nullptr && !whole_weights_.contains(buffer) &&
      !is_whole(view)) {
    graph_.weight_parts[buffer].emplace(view.offset, distinct(layout));
    return weight(view);
  }
  if (!whole && buffer != nullptr) {
    const View all =
        whole_weights_.contains(buffer)
            ? View{view.value, view.dtype,
                   row_major({call_.graph.values[view.value].size})}
            : view;
    whole = Part{weight(all), all.layout};
  } else if (!whole) {
    whole = assemble(view.value);
  }
  const std::optional<Layout> reshaped =
      is_whole(view) ? reshape(whole->layout, layout.shape) : std::nullopt;
  if (reshaped && equivalent(*reshaped, layout)) {
    return graph_.reshape(whole->tensor, layout.shape);
  }
  const OnnxValue flat = flatten(*whole);
  if (const std::optional<OnnxValue> carved =
          carve(flat, layout, view.offset)) {
    return *carved;
  }
  return graph_.add("Gather", {flat, offsets(layout, view.offset)}, flat.dtype,
                    layout.shape);
}

void Memory::write(const View& view, const OnnxValue& tensor) {
  Contents& contents = contents_[view.value];
  (is_whole(view) ? contents.whole : contents.patch) =
      Part{graph_.expand(graph_.cast(tensor, view.dtype), view.layout.shape),
           view.layout, view.offset};
}

// Applies the patches that lead to a value, from the latest whole before them.
Memory::Part Memory::assemble(int value) {
  const compiler::Value& type = call_.graph.values[value];
  std::vector<Part> patches;
  for (; value != kNone && !contents_[value].whole && contents_[value].patch;
       value = contents_[value].base) {
    patches.push_back(*contents_[value].patch);
  }
  std::ranges::reverse(patches);
  if (const std::optional<Part> joined = concatenate(patches, type.size)) {
    return *joined;
  }
  const Layout all = row_major({type.size});
  OnnxValue flat = value != kNone && (contents_[value].whole ||
                                      call_.buffers[value] != nullptr)
                       ? read({value, type.dtype, all})
                       : graph_.full(all.shape, 0, type.dtype);
  for (const auto& [tensor, layout, offset] : patches) {
    const Shape count{numel(layout.shape)};
    flat = graph_.add("ScatterElements",
                      {flat, graph_.reshape(offsets(layout, offset), count),
                       graph_.reshape(tensor, count)},
                      type.dtype, all.shape);
  }
  return {flat, all};
}

// Joins parts that fill a value of `size` side by side, as those of cat() do.
std::optional<Memory::Part> Memory::concatenate(const std::vector<Part>& parts,
                                                int64_t size) {
  for (size_t axis = 0; parts.size() > 1 && axis < parts[0].layout.shape.size();
       ++axis) {
    Layout joined = parts[0].layout;
    // A part of size 1 along the axis has no stride there.
    joined.strides[axis] = parts[1].offset / joined.shape[axis];
    joined.shape[axis] = 0;
    std::vector<OnnxValue> tensors;
    for (const auto& [tensor, layout, offset] : parts) {
      Layout expected = joined;
      expected.shape[axis] =
          axis < layout.shape.size() ? layout.shape[axis] : 0;
      if (layout.shape != expected.shape || !equivalent(layout, expected) ||
          offset != joined.shape[axis] * joined.strides[axis]) {
        break;
      }
      joined.shape[axis] += layout.shape[axis];
      tensors.push_back(tensor);
    }
    if (tensors.size() == parts.size() && numel(joined.shape) == size &&
        equivalent(joined, dense(joined.shape, order_in_memory(joined)))) {
      return Part{graph_.add("Concat", tensors, tensors[0].dtype, joined.shape,
                             {{"axis", static_cast<int64_t>(axis)}}),
                  joined};
    }
  }
  return std::nullopt;
}

// A value's elements, in their order in memory.
OnnxValue Memory::flatten(const Part& whole) {
  return graph_.reshape(
      graph_.transpose(whole.tensor, order_in_memory(whole.layout)),
      {numel(whole.layout.shape)});
}

// If each stride divides the one before, the value can be folded so that the
// view is a box in it: strides (12, 1) in 24 elements are a box in [2, 12].
std::optional<OnnxValue> Memory::carve(OnnxValue flat, const Layout& layout,
                                       int64_t offset) {
  const Shape order = order_in_memory(layout);
  Shape folded, starts, counts, sorted, back = order;
  int64_t block = flat.shape[0];
  for (size_t i = 0; i < order.size(); ++i) {
    const int64_t count = layout.shape[order[i]],
                  stride = layout.strides[order[i]];
    sorted.push_back(count);
    back[order[i]] = static_cast<int64_t>(i);
    if (count == 1) {
      continue;
    }
    if (block % stride != 0 || offset / stride + count > block / stride ||
        folded.size() + 2 > Shape::kMaxRank) {
      return std::nullopt;
    }
    folded.push_back(block / stride);
    starts.push_back(offset / stride);
    counts.push_back(count);
    block = stride;
    offset %= stride;
  }
  if (block > 1) {
    folded.push_back(block);
    starts.push_back(offset);
    counts.push_back(1);
  }
  flat = graph_.reshape(flat, folded);
  for (int64_t axis = 0; axis < std::ssize(folded); ++axis) {
    flat = graph_.slice(flat, axis, starts[axis], counts[axis]);
  }
  return graph_.transpose(graph_.reshape(flat, sorted), back);
}

// Where in its value each element of a view lies.
OnnxValue Memory::offsets(const Layout& layout, int64_t offset) {
  OnnxValue sum = graph_.scalar(offset, DType::kInt64);
  for (size_t d = 0; d < layout.shape.size(); ++d) {
    if (layout.shape[d] > 1) {
      Shape along = Shape::filled(layout.shape.size(), 1);
      along[d] = layout.shape[d];
      sum = graph_.map(
          "Add", {sum, graph_.reshape(graph_.range(along[d], layout.strides[d]),
                                      along)});
    }
  }
  return graph_.reshape(sum, layout.shape);
}

}  // namespace tandem::internal::onnx
