#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "nn/io/weights/stored_array.h"

namespace tandem::internal {
namespace {

using Value = PickledValue;

// Indices into an array's __setstate__ tuple. Only a masked array has a mask.
enum StatePart { kVersion, kShape, kDType, kIsFortran, kData, kMask };

// The module is numpy.core before NumPy 2, and numpy._core since.
bool is_call_of(const Value& value, std::string_view function, size_t count) {
  return value.made_by().starts_with("numpy.") &&
         value.made_by().ends_with(function) &&
         value.arguments->items.size() >= count;
}

// "f4" and the like, or the name of a class such as ml_dtypes.bfloat16.
std::string_view code_of(const Value& dtype) {
  return is_call_of(dtype, ".dtype", 1)
             ? std::string_view(dtype.arguments->items[0]->text)
                   .substr(0, kMaxNameBytes)
             : "text";
}

bool is_array_state(const Value& value) {
  const std::vector<const Value*>& parts = value.items;
  return value.kind == Value::kList &&
         (parts.size() == 5 || parts.size() == 7) &&
         parts[kVersion]->kind == Value::kInteger &&
         parts[kShape]->kind == Value::kList &&
         parts[kIsFortran]->kind == Value::kBool &&
         parts[kDType]->made_by().starts_with("numpy.") &&
         absl::StrContains(parts[kDType]->made_by(), "dtype");
}

// Protocol 2 has no opcode for bytes. It has a call that encodes a text as
// Latin-1, or a call of bytes() if there are none.
std::vector<uint8_t> bytes_of(const Value& data) {
  if (data.made_by() != "_codecs.encode" || data.arguments->items.empty()) {
    return {data.text.begin(), data.text.end()};
  }
  const std::string& utf8 = data.arguments->items[0]->text;
  std::vector<uint8_t> bytes;
  bytes.reserve(utf8.size());
  for (size_t i = 0; i < utf8.size(); ++i) {
    const auto first = static_cast<uint8_t>(utf8[i]);
    bytes.push_back(first < 0x80 ? first : first << 6 | (utf8[++i] & 0x3f));
  }
  return bytes;
}

Entry permuted(Entry entry, Dims order) {
  if (entry.tensor.defined()) {
    if (std::ssize(order) < entry.tensor.dim()) {
      order.push_back(std::ssize(order));
    }
    entry.tensor = entry.tensor.permute(order).detach();
  }
  return entry;
}

class ArrayReader {
 public:
  ArrayReader(const InputFile& file, std::string_view where)
      : file_(file), where_(where) {}

  Entry read(const Value& value) const {
    if (is_numpy_scalar(value)) {  // (dtype, data)
      const std::vector<const Value*>& call = value.arguments->items;
      return array(*call[0], {Value::kList}, *call[1], /*fortran=*/false);
    }
    if (is_array_state(value)) {
      const std::vector<const Value*>& state = value.items;
      const Value& shape = *state[kShape];
      const bool fortran = state[kIsFortran]->integer != 0;
      Entry entry = array(*state[kDType], shape, *state[kData], fortran);
      if (state.size() > kMask && entry.tensor.defined()) {
        entry.parts["mask"] =
            decode({Stored::kBool}, shape, *state[kMask], fortran).tensor;
      }
      return entry;
    }
    // (data, dtype, shape, order), and then the axes if the order is "K".
    const std::vector<const Value*>& call = value.arguments->items;
    Entry entry = array(*call[1], *call[2], *call[0], call[3]->text == "F");
    if (call[3]->text != "K" || !entry.tensor.defined()) {
      return entry;
    }
    std::vector<uint64_t> all(call[2]->items.size());
    std::iota(all.begin(), all.end(), 0);
    const std::vector<uint64_t> axes = counts(*call.back());
    if (!std::ranges::is_permutation(axes, all)) {
      malformed();
    }
    const std::vector<int64_t> order(axes.begin(), axes.end());
    return permuted(std::move(entry), Dims(order.begin(), order.end()));
  }

 private:
  // A dtype's state is (version, byte order, subarray, field names, ...).
  Entry array(const Value& dtype, const Value& shape, const Value& data,
              bool fortran) const {
    const bool has_state =
        dtype.state != nullptr && dtype.state->items.size() > 3;
    if (has_state && dtype.state->items[3]->kind == Value::kList) {
      return Entry::left_out("holds records with named fields");
    }
    const std::string_view code = code_of(dtype);
    const std::optional<ElementType> type =
        type_named(code.starts_with("ml_dtypes.") ? TypeNaming::kTorch
                                                  : TypeNaming::kNumPy,
                   code);
    if (!type) {
      return Entry::left_out(absl::StrCat("has the type ", in_quotes(code)));
    }
    if (shape.items.size() + type->is_complex > Shape::kMaxRank) {
      return Entry::left_out(
          absl::StrCat("has ", shape.items.size(), " dimensions"));
    }
    return decode(*type, shape, data, fortran,
                  has_state && dtype.state->items[1]->text == ">");
  }

  Entry decode(ElementType type, const Value& shape, const Value& data,
               bool fortran, bool big_endian = false) const {
    std::vector<uint64_t> sizes = counts(shape);
    if (fortran) {
      std::ranges::reverse(sizes);
    }
    const StoredArray stored(file_, type, sizes, where_);
    std::vector<uint8_t> bytes = bytes_of(data);
    if (bytes.size() != stored.bytes) {
      malformed();
    }
    Entry entry = stored.decode(std::move(bytes), big_endian);
    return fortran ? from_fortran_order(std::move(entry), sizes.size()) : entry;
  }

  std::vector<uint64_t> counts(const Value& list) const {
    std::optional<std::vector<uint64_t>> numbers = list.counts();
    if (!numbers) {
      malformed();
    }
    return *std::move(numbers);
  }

  [[noreturn]] void malformed() const {
    file_.fail("has a malformed NumPy array", where_);
  }

  const InputFile& file_;
  std::string_view where_;
};

}  // namespace

Entry from_fortran_order(Entry transposed, size_t rank) {
  Dims order;
  while (rank > 0) {
    order.push_back(static_cast<int64_t>(--rank));
  }
  return permuted(std::move(transposed), order);
}

bool is_numpy_array(const PickledValue& value) {
  return is_call_of(value, "._frombuffer", 4) ||
         (is_array_state(value) && objects_of_array(value) == nullptr);
}

// Excludes NumPy's string scalars.
bool is_numpy_scalar(const PickledValue& value) {
  return is_call_of(value, ".multiarray.scalar", 2) &&
         code_of(*value.arguments->items[0]).find_first_of("SU") != 0;
}

const PickledValue* objects_of_array(const PickledValue& value) {
  if (!is_array_state(value) ||
      !code_of(*value.items[kDType]).starts_with('O')) {
    return nullptr;
  }
  const Value* list = value.items[kData];
  return value.items[kShape]->items.empty() && list->items.size() == 1
             ? list->items[0]
             : list;
}

Entry rebuild_numpy_array(const InputFile& file, const PickledValue& value,
                          std::string_view where) {
  return ArrayReader(file, where).read(value);
}

}  // namespace tandem::internal
