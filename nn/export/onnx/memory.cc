#include "nn/export/onnx/memory.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tandem::internal::onnx {
namespace {

constexpr size_t kRememberedReads = 8;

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

Memory::~Memory() {
  static const auto kFailure =
      std::make_shared<const std::string>("export_onnx only recorded it");
  for (const auto& [address, contents] : contents_) {
    const std::shared_ptr<Storage> storage = contents.storage.lock();
    if (storage == nullptr || contents.first_writer == nullptr) {
      continue;
    }
    storage->version = contents.version;
    storage->failure = storage->buffer == nullptr ? kFailure : nullptr;
    storage->recorder.store(nullptr, std::memory_order_release);
  }
}

const char* Memory::lasting_write() const {
  for (const auto& [address, contents] : contents_) {
    const std::shared_ptr<Storage> storage = contents.storage.lock();
    if (storage != nullptr && storage->buffer != nullptr &&
        contents.first_writer != nullptr) {
      return contents.first_writer;
    }
  }
  return nullptr;
}

Memory::Contents& Memory::contents_of(const Array& view) {
  Contents& contents = contents_[view.storage().get()];
  if (contents.storage.expired()) {  // It is new, perhaps at an old address.
    contents = {view.storage()};
  }
  return contents;
}

// The weight has a storage of its own around the same buffer, so that the graph
// keeps no tensor alive.
Value Memory::constant(const Array& view) {
  const Storage& storage = *view.storage();
  const auto [place, is_new] = constants_.try_emplace(
      {storage.buffer.get(), view.offset(), integers(view.shape()),
       integers(view.strides())});
  if (is_new) {
    auto own =
        std::make_shared<Storage>(storage.device, storage.dtype, storage.size);
    own->buffer = storage.buffer;
    place->second =
        graph_.weight(Array(std::move(own), view.layout(), view.offset()));
  }
  return place->second;
}

Value Memory::read(const Array& view) {
  return view.numel() == 0 ? graph_.full(view.shape(), 0, view.dtype())
                           : graph_.expand(read_unexpanded(view), view.shape());
}

Value Memory::read_unexpanded(const Array& view) {
  Layout layout = view.layout();
  for (size_t d = 0; d < view.rank(); ++d) {
    layout.shape[d] = layout.strides[d] == 0 ? 1 : layout.shape[d];
  }
  Contents& contents = contents_of(view);
  if (contents.first_writer == nullptr && view.storage()->buffer != nullptr) {
    // A weight is stored as it is first read, and a slice without the rest.
    if (!view.covers_storage()) {
      return constant(view.view(layout));
    }
    if (!contents.whole) {
      contents.whole = {constant(view.view(layout)), layout};
    }
  }
  std::vector<Part>& reads = contents.reads;
  for (const Part& read : reads) {
    if (read.layout == layout && read.offset == view.offset()) {
      return read.value;
    }
  }
  if (reads.size() == kRememberedReads) {
    reads.erase(reads.begin());
  }
  reads.push_back({extract(settle(contents, view), view.view(layout)), layout,
                   view.offset()});
  return reads.back().value;
}

Value Memory::extract(const Part& whole, const Array& view) {
  const Layout& layout = view.layout();
  if (view.covers_storage()) {
    const std::optional<Layout> reshaped = reshape(whole.layout, layout.shape);
    if (reshaped && equivalent(*reshaped, layout)) {
      return graph_.reshape(whole.value, layout.shape);
    }
  }
  const Value flat = flatten(whole);
  if (const std::optional<Value> carved = carve(flat, layout, view.offset())) {
    return *carved;
  }
  return graph_.add("Gather", {flat, offsets(layout, view.offset())},
                    flat.dtype, layout.shape);
}

void Memory::write(const Array& view, const Value& value) {
  Contents& contents = contents_of(view);
  Storage& storage = *view.storage();
  if (contents.first_writer == nullptr) {
    contents.first_writer = graph_.origin;
    contents.version = storage.version;
    storage.failure = nullptr;
    storage.recorder.store(&owner_, std::memory_order_release);
  }
  const Part part{graph_.expand(graph_.cast(value, view.dtype()), view.shape()),
                  view.layout(), view.offset()};
  contents.reads.clear();
  if (view.covers_storage()) {
    contents.whole = part;
    contents.writes.clear();
  } else {
    contents.writes.push_back(part);
  }
}

// Folds the partial writes into the whole.
const Memory::Part& Memory::settle(Contents& contents, const Array& view) {
  const Storage& storage = *view.storage();
  const Layout all = row_major({storage.size});
  const std::vector<Part> writes = std::exchange(contents.writes, {});
  if (const std::optional<Part> joined = concatenate(writes, storage.size)) {
    return contents.whole.emplace(*joined);
  }
  if (!contents.whole) {
    contents.whole = {storage.buffer != nullptr
                          ? constant(Array(view.storage(), all, 0))
                          : graph_.full(all.shape, 0, storage.dtype),
                      all};
  }
  for (const auto& [value, layout, offset] : writes) {
    const Shape count{numel(layout.shape)};
    const Value flat =
        graph_.add("ScatterElements",
                   {flatten(*contents.whole),
                    graph_.reshape(offsets(layout, offset), count),
                    graph_.reshape(value, count)},
                   storage.dtype, all.shape);
    contents.whole = {flat, all};
  }
  return *contents.whole;
}

// If the parts fill a storage of `size` side by side, as those of cat() do.
std::optional<Memory::Part> Memory::concatenate(const std::vector<Part>& parts,
                                                int64_t size) {
  for (size_t axis = 0; !parts.empty() && axis < parts[0].layout.shape.size();
       ++axis) {
    Layout joined = parts[0].layout;
    joined.shape[axis] = 0;
    std::vector<Value> values;
    for (const auto& [value, layout, offset] : parts) {
      Layout expected = joined;
      expected.shape[axis] =
          axis < layout.shape.size() ? layout.shape[axis] : 0;
      if (layout != expected ||
          offset != joined.shape[axis] * joined.strides[axis]) {
        break;
      }
      joined.shape[axis] += layout.shape[axis];
      values.push_back(value);
    }
    if (values.size() == parts.size() && numel(joined.shape) == size &&
        equivalent(joined, dense(joined.shape, order_in_memory(joined)))) {
      return Part{graph_.add("Concat", values, values[0].dtype, joined.shape,
                             {{"axis", static_cast<int64_t>(axis)}}),
                  joined};
    }
  }
  return std::nullopt;
}

// The storage's elements, in order.
Value Memory::flatten(const Part& whole) {
  return graph_.reshape(
      graph_.transpose(whole.value, order_in_memory(whole.layout)),
      {numel(whole.layout.shape)});
}

// If each stride divides the one before, the storage can be folded so that the
// view is a box in it: strides (12, 1) in 24 elements are a box in [2, 12].
std::optional<Value> Memory::carve(Value flat, const Layout& layout,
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

// Where in the storage each element of a view lies.
Value Memory::offsets(const Layout& layout, int64_t offset) {
  Value sum = graph_.scalar(offset, DType::kInt64);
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
