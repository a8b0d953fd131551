#include "nn/io/weights/pickled_tensors.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/io/weights/stored_array.h"
#include "tensor/error.h"

namespace tandem::internal {
namespace {

using Value = PickledValue;

// A tiny file can describe a huge self-overlapping or sparse tensor, which must
// be materialised. The limit on such elements grows with the file's size.
constexpr uint64_t kMinCopyLimit = 1 << 26;
constexpr uint64_t kCopiedPerByte = 4;

// Argument positions of _rebuild_tensor_v2. _rebuild_tensor_v3 has a dtype
// before the flags, and _rebuild_qtensor has its quantizer fifth.
enum Argument { kStorage, kOffset, kSizes, kStrides, kQuantizer, kFlags = 6 };

// PyTorch 0.1 pickled a tensor as an object with the arguments as its state.
bool is_early_tensor(const Value& value) {
  return value.made_by().starts_with("torch.") &&
         value.made_by().ends_with("Tensor") && value.state != nullptr &&
         value.state->items.size() == 4;
}

// True if a nonzero stride is less than the extent of the smaller strides.
bool overlaps_itself(const Layout& layout) {
  const Shape order = memory_order(layout);
  int64_t reach = 1;
  for (size_t i = order.size(); i-- > 0;) {
    const int64_t size = layout.shape[order[i]],
                  stride = layout.strides[order[i]];
    if (size > 1 && stride != 0 && stride < reach) {
      return true;
    }
    reach += (size - 1) * stride;
  }
  return false;
}

Tensor copy_of(const Array& storage, const Layout& layout, int64_t offset) {
  const int64_t count = numel(layout.shape), width = size_of(storage.dtype());
  const char* from = static_cast<const char*>(storage.data());
  std::vector<char> to(count * width);
  for (int64_t i = 0; i < count; ++i) {
    int64_t place = offset, rest = i;
    for (size_t d = layout.shape.size(); d-- > 0; rest /= layout.shape[d]) {
      place += rest % layout.shape[d] * layout.strides[d];
    }
    std::memcpy(&to[i * width], from + place * width, width);
  }
  return from_host(to.data(), count, storage.dtype(), layout.shape, {});
}

// Runs `work`, and reports an op's Error as a malformed tensor in the file.
template <class Work>
Tensor assemble(const InputFile& file, std::string_view where, Work work) try {
  return work();
} catch (const OutOfMemoryError&) {
  throw;
} catch (const Error& error) {
  file.fail("has a malformed tensor", where, ": ", error.what());
}

}  // namespace

bool is_storage(const PickledValue& value) {
  return value.kind == Value::kPersistentId && value.items.size() >= 5 &&
         value.items[0]->text == "storage";
}

bool is_tensor(const PickledValue& value) {
  const std::string_view callee = value.made_by();
  return callee.starts_with("torch._utils._rebuild_") ||
         callee.starts_with("torch._tensor._rebuild_from_type") ||
         callee.starts_with("torch.nn.parameter.Uninitialized") ||
         is_early_tensor(value) || is_storage(value) || is_numpy_array(value) ||
         is_numpy_scalar(value);
}

PickledStorage::PickledStorage(const InputFile& file, const PickledValue& id) {
  if (!is_storage(id) || id.items[1]->kind != Value::kName ||
      id.items[2]->kind != Value::kText ||
      id.items[2]->text.size() > kMaxNameBytes ||
      id.items[4]->kind != Value::kInteger || id.items[4]->integer < 0) {
    file.fail("has a malformed storage");
  }
  const std::string_view name = id.items[1]->text;
  const std::optional<ElementType> known =
      type_named(TypeNaming::kStorage, name);
  if (!known) {
    file.fail("has a storage of the unknown type ", in_quotes(name));
  }
  key = id.items[2]->text;
  type = *known;
  length = id.items[4]->integer;
  bytes = StoredArray(file, type, {length}).bytes;
}

PickledTensors::PickledTensors(const InputFile& file, const Pickle& pickle,
                               StorageSource source)
    : file_(file),
      source_(std::move(source)),
      max_copied_(std::max(
          kMinCopyLimit,
          kCopiedPerByte * std::max(file.regular_size(), pickle.bytes))) {}

const Entry& PickledTensors::rebuild(const PickledValue& value,
                                     std::string_view key) {
  if (const auto known = entries_.find(&value); known != entries_.end()) {
    return known->second;
  }
  where_ = absl::StrCat(" for ", in_quotes(key));
  Entry entry;
  if (is_storage(value)) {
    const PickledStorage storage(file_, value);
    entry = elements(storage, storage.type);
  } else if (is_early_tensor(value)) {
    entry = dense(value.state->items, /*has_dtype=*/false);
  } else if (value.made_by().starts_with("torch.")) {
    entry = from_call(value.made_by(), value.arguments->items);
  } else {
    entry = rebuild_numpy_array(file_, value, where_);
    note_copy(entry.tensor.defined() ? entry.tensor.numel() : 0);
  }
  return entries_[&value] = std::move(entry);
}

Entry PickledTensors::from_call(std::string_view callee,
                                const Items& arguments) {
  if (callee.starts_with("torch._tensor.")) {
    // A subclass, or one with attributes: (function, type, arguments, state).
    require(arguments.size() >= 3 &&
            !arguments[0]->text.starts_with("torch._tensor."));
    return from_call(arguments[0]->text, arguments[2]->items);
  }
  const std::string_view form =
      absl::StripPrefix(callee, "torch._utils._rebuild_");
  if (form == "tensor" || form == "tensor_v2" || form == "tensor_v3") {
    return dense(arguments, /*has_dtype=*/form == "tensor_v3");
  }
  if (form == "qtensor") {
    return quantized(arguments);
  }
  if (form == "sparse_tensor" || form == "sparse_csr_tensor") {
    return sparse(arguments);
  }
  if (form == "nested_tensor") {
    return nested(arguments);
  }
  return Entry::left_out(absl::StrCat(
      "has no values of its own, as it is made by ", in_quotes(callee)));
}

Entry PickledTensors::dense(const Items& arguments, bool has_dtype) {
  require(arguments.size() > (has_dtype ? kFlags : kStrides));
  const Value& id = *arguments[kStorage];
  if (id.made_by() == "torch.storage._load_from_bytes") {
    return Entry::left_out("was pickled without torch.save");
  }
  const PickledStorage storage(file_, id);
  const std::string type_name = (has_dtype ? arguments[kFlags] : id.items[1])
                                    ->text.substr(0, kMaxNameBytes);
  const std::optional<ElementType> type =
      has_dtype ? type_named(TypeNaming::kTorch, type_name) : storage.type;
  // QUInt4x2 and QUInt2x4 pack several elements into a byte.
  if (!type || (!has_dtype && (type_name.ends_with("x2Storage") ||
                               type_name.ends_with("x4Storage")))) {
    return Entry::left_out(absl::StrCat("has the type ", in_quotes(type_name)));
  }
  if (const size_t rank = arguments[kSizes]->items.size();
      rank + type->is_complex > Shape::kMaxRank) {
    return Entry::left_out(absl::StrCat("has ", rank, " dimensions"));
  }
  Entry entry = elements(storage, *type);
  if (!entry.tensor.defined()) {
    return entry;
  }
  uint64_t offset = count(*arguments[kOffset]);
  // Before PyTorch 1.0, a storage could be a view: (key, offset, length).
  if (id.items.size() > 5 && id.items[5]->items.size() == 3) {
    offset += count(*id.items[5]->items[1]);
  }
  entry.tensor = view(entry.tensor, offset, counts(*arguments[kSizes]),
                      counts(*arguments[kStrides]));

  // PyTorch negates and conjugates lazily, with a flag.
  const size_t place = kFlags + (has_dtype ? 1 : 0);
  const auto has_flag = [&](std::string_view name) {
    return place < arguments.size() && arguments[place]->items.size() <= 4 &&
           arguments[place]->find(name) != nullptr;
  };
  const bool negated = has_flag("neg"), conjugated = has_flag("conj");
  if (negated || conjugated) {
    note_copy(entry.tensor.numel());
    entry.tensor = assemble(file_, where_, [&] {
      const Tensor copy = negated ? -entry.tensor : entry.tensor.clone();
      if (conjugated && type->is_complex) {
        copy.select(-1, 1).mul_(-1);
      }
      return copy;
    });
  }
  return entry;
}

// The parameters are (scheme, scale, zero point), or with a scale and a zero
// point for each channel, (scheme, scales, zero points, axis).
Entry PickledTensors::quantized(const Items& arguments) {
  require(arguments.size() > kQuantizer &&
          arguments[kQuantizer]->items.size() >= 3);
  const Items& parameters = arguments[kQuantizer]->items;
  const auto numbers = [&](const Value& value) {
    if (value.callee != nullptr) {
      const Tensor numbers = part(value).tensor;
      require(numbers.defined());
      return numbers.to(DType::kFloat32);
    }
    std::vector<float> list;
    for (const Value* item :
         value.kind == Value::kList ? value.items : Items{&value}) {
      require(item->is_number());
      list.push_back(static_cast<float>(item->real()));
    }
    note_copy(list.size());
    return tensor(list);
  };
  const Tensor scales = numbers(*parameters[1]);
  const Tensor zero_points = numbers(*parameters[2]);
  Entry entry = dense({arguments.begin(), arguments.begin() + kQuantizer},
                      /*has_dtype=*/false);
  if (entry.tensor.defined()) {
    Shape along = Shape::filled(entry.tensor.dim(), 1);
    if (parameters.size() > 3) {
      require(count(*parameters[3]) < along.size());
      along[parameters[3]->integer] = entry.tensor.size(parameters[3]->integer);
    }
    note_copy(entry.tensor.numel());
    entry.tensor = assemble(file_, where_, [&] {
      return (entry.tensor.to(DType::kFloat32) - zero_points.reshape(along)) *
             scales.reshape(along);
    });
  }
  return entry;
}

// (layout, (indices, values, size, ...)) for COO. The compressed layouts have
// two tensors of indices.
Entry PickledTensors::sparse(const Items& arguments) {
  if (arguments.size() != 2 || arguments[0]->callee == nullptr ||
      arguments[0]->arguments->items.empty()) {
    return Entry::left_out("is sparse in an unknown layout");
  }
  const std::string_view layout = arguments[0]->arguments->items[0]->text;
  const bool by_columns = layout.ends_with('c');
  const std::vector<const char*> names =
      layout.ends_with("coo") ? std::vector{"indices", "values"}
      : by_columns ? std::vector{"ccol_indices", "row_indices", "values"}
                   : std::vector{"crow_indices", "col_indices", "values"};
  const Items& data = arguments[1]->items;
  require(data.size() > names.size());
  Entry entry;
  Tensors parts;
  for (size_t i = 0; i < names.size(); ++i) {
    entry = part(*data[i]);
    if (!entry.tensor.defined()) {
      return entry;
    }
    parts.push_back(entry.tensor);
  }

  const Value* size = data[names.size()];  // A tuple, or torch.Size of one.
  if (size->callee != nullptr && !size->arguments->items.empty()) {
    size = size->arguments->items[0];
  }
  std::vector<uint64_t> sizes = counts(*size);
  if (!entry.remark.empty()) {
    sizes.push_back(2);  // The values are complex.
  }
  double elements = 1;
  for (const uint64_t each : sizes) {
    elements *= static_cast<double>(std::max<uint64_t>(each, 1));
  }
  if (sizes.size() > Shape::kMaxRank || elements > max_copied_ - filled_) {
    entry = {.remark = absl::StrCat(
                 "is sparse, and its shape [", absl::StrJoin(sizes, ", "),
                 "] is too large to fill in, so it is loaded as its ",
                 absl::StrJoin(names, ", "))};
    for (size_t i = 0; i < names.size(); ++i) {
      entry.parts[names[i]] = parts[i];
    }
    return entry;
  }
  const Shape shape = StoredArray(file_, {Stored::kUInt8}, sizes, where_).shape;
  filled_ += numel(shape);
  entry.tensor = assemble(file_, where_, [&] {
    return numel(shape) == 0 ? parts.back().new_zeros(shape)
           : parts.size() == 2
               ? dense_from_coordinates(parts[0], parts[1], shape)
               : dense_from_compressed(parts[0], parts[1], parts[2], shape,
                                       by_columns,
                                       layout.starts_with("torch.sparse_bs"));
  });
  return entry;
}

// (buffer, sizes, strides, offsets), with a row of the last three for each of
// the tensors that it holds.
Entry PickledTensors::nested(const Items& arguments) {
  require(arguments.size() == 4);
  Entry entry = part(*arguments[0]);
  const Tensor sizes = part(*arguments[1]).tensor;
  const Tensor strides = part(*arguments[2]).tensor;
  const Tensor offsets = part(*arguments[3]).tensor;
  if (!entry.tensor.defined()) {
    return entry;
  }
  require(sizes.defined() && strides.defined() && offsets.defined() &&
          entry.tensor.dim() == (entry.remark.empty() ? 1 : 2) &&
          offsets.dim() == 1);
  const int64_t count = offsets.numel();
  require(count == 0 || (sizes.dim() == 2 && sizes.size(0) == count &&
                         strides.shape() == sizes.shape()));
  const auto row = [](const Tensor& table, int64_t i) {
    const std::vector<int64_t> numbers = table[i].to_vector<int64_t>();
    return std::vector<uint64_t>(numbers.begin(), numbers.end());
  };
  const Tensor buffer = std::exchange(entry.tensor, {}).contiguous();
  constexpr uint64_t kElementsPerTensor = 64;  // What its handle costs.
  note_copy(count * kElementsPerTensor);
  for (int64_t i = 0; i < count; ++i) {
    entry.parts[absl::StrCat(i)] =
        view(buffer, row(offsets, i)[0], row(sizes, i), row(strides, i));
  }
  return entry;
}

// A dense tensor that is a part of another, and whose elements will be read.
Entry PickledTensors::part(const PickledValue& value) {
  require(value.made_by().starts_with("torch._utils._rebuild_tensor"));
  const Entry& entry = entries_[&value] =
      from_call(value.made_by(), value.arguments->items);
  note_copy(entry.tensor.defined() ? entry.tensor.numel() : 0);
  return entry;
}

// Decodes a storage, once, as [length], or as [length, 2] if it is complex.
Entry PickledTensors::elements(const PickledStorage& storage,
                               ElementType type) {
  auto& [first, decoded] =
      storages_.try_emplace(storage.key, StorageInUse{storage}).first->second;
  if (first.type != storage.type || first.length != storage.length) {
    file_.fail("gives two types or lengths to the storage" + where_);
  }
  for (const auto& [known, entry] : decoded) {
    if (known == type) {
      return entry;
    }
  }
  const uint64_t width = StoredArray(file_, type, {}).bytes;
  const StoredArray array(file_, type, {storage.bytes / width});
  return decoded
      .emplace_back(type,
                    array.decode(source_.read(storage), source_.big_endian))
      .second;
}

Tensor PickledTensors::view(const Tensor& elements, uint64_t offset,
                            const std::vector<uint64_t>& sizes,
                            const std::vector<uint64_t>& strides) {
  require(sizes.size() == strides.size());
  const Array& storage = array_of(elements);
  const bool is_complex = storage.rank() == 2;
  const int64_t parts = is_complex ? 2 : 1;
  Layout layout =
      row_major(StoredArray(file_, {stored_as(storage.dtype()), is_complex},
                            sizes, where_)
                    .shape);
  if (numel(layout.shape) == 0) {
    return from_host(nullptr, 0, storage.dtype(), layout.shape, {});
  }
  const uint64_t length = storage.shape()[0];
  bool inside = offset < length;
  uint64_t last = offset;
  for (size_t d = 0; inside && d < sizes.size(); ++d) {
    if (const uint64_t steps = sizes[d] - 1; steps > 0) {
      inside = strides[d] <= (length - 1 - last) / steps;
      last += strides[d] * steps;
      layout.strides[d] = static_cast<int64_t>(strides[d] * parts);
    }
  }
  if (!inside) {
    file_.fail("has the shape [", absl::StrJoin(sizes, ", "), "], strides [",
               absl::StrJoin(strides, ", "), "] and offset ", offset, where_,
               ", which reach outside its storage of ", length);
  }
  if (!overlaps_itself(layout)) {
    return wrap(storage.view(layout, offset * parts));
  }
  note_copy(numel(layout.shape));
  return copy_of(storage, layout, offset * parts);
}

uint64_t PickledTensors::count(const PickledValue& number) const {
  require(number.kind == Value::kInteger && number.integer >= 0);
  return number.integer;
}

std::vector<uint64_t> PickledTensors::counts(const PickledValue& list) const {
  std::optional<std::vector<uint64_t>> numbers = list.counts();
  require(numbers.has_value());
  return *std::move(numbers);
}

void PickledTensors::note_copy(uint64_t elements) {
  copied_ += elements;
  if (copied_ > max_copied_) {
    file_.fail(
        "has views that overlap themselves, or other tensors that must be "
        "copied, with over the limit of ",
        max_copied_, " elements");
  }
}

void PickledTensors::require(bool well_formed) const {
  if (!well_formed) {
    file_.fail("has a malformed tensor" + where_);
  }
}

}  // namespace tandem::internal
