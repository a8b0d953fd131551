// Reads a Python pickle as inert data.
//
// A pickle is a program for a stack machine, and Python runs it by importing
// and calling whatever it names. Here a name stays text, and a call is only a
// record of that name and its arguments.
#pragma once

#include <bit>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nn/io/file/input_file.h"

namespace tandem::internal {

// The maximum length of the name of a class, a key or a storage.
inline constexpr uint64_t kMaxNameBytes = 1024;

// Values may be shared, and may contain themselves.
struct PickledValue {
  enum Kind {
    kOther,  // None, or an integer beyond int64.
    kBool,
    kInteger,
    kReal,
    kText,  // Or bytes.
    kName,  // Of a class or a function. `text` is such as "torch.FloatStorage".
    kList,  // Or a tuple, or a set.
    kDict,  // `items` alternates keys and values.
    kObject,
    kPersistentId,  // Refers to data outside the pickle. `items` are its parts.
  };

  // The name of the class or function that was called to make this, or "".
  std::string_view made_by() const {
    return callee != nullptr && callee->kind == kName
               ? std::string_view(callee->text)
               : "";
  }

  bool is_number() const {
    return kind == kBool || kind == kInteger || kind == kReal;
  }
  double real() const {
    return kind == kReal ? std::bit_cast<double>(integer)
                         : static_cast<double>(integer);
  }

  // Whether it holds no other value.
  bool is_leaf() const { return items.empty() && callee == nullptr; }

  // A dict's value for a key that is text, or null.
  const PickledValue* find(std::string_view key) const;

  // The items of a list of up to 64 integers that are not negative.
  std::optional<std::vector<uint64_t>> counts() const;

  Kind kind = kOther;
  int64_t integer = 0;  // Or the bits of a kReal.
  std::string text;
  std::vector<const PickledValue*> items;

  // These describe an object. One that is given items, such as an OrderedDict,
  // becomes a kDict or a kList, and keeps these fields.
  const PickledValue* callee = nullptr;
  const PickledValue* arguments = nullptr;  // A kList.
  const PickledValue* state = nullptr;      // For its __setstate__, if any.
};

struct Pickle {
  // Reads protocols 2 to 5, from where `file` stands to the pickle's end. The
  // limits grow with `bytes_on_disk`, the size of the file that holds it.
  Pickle(InputFile& file, uint64_t bytes_on_disk);
  Pickle(const Pickle&) = delete;

  uint64_t max_values;
  uint64_t bytes;
  std::deque<PickledValue> values;  // Owns them all.
  const PickledValue* root = nullptr;
};

}  // namespace tandem::internal
