// Reads a Python pickle as inert data.
//
// A pickle is a program for a stack machine, and Python runs it by importing
// and calling whatever it names. Here a name stays text, and a call is only a
// record of that name and its arguments.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "nn/io/input_file.h"

namespace tandem::internal {

// Values may be shared, and may contain themselves.
struct PickledValue {
  enum Kind {
    kOther,  // None, a bool, a float, a set, or a very long text or integer.
    kInteger,
    kText,
    kName,  // Of a class or a function. `text` is such as "torch.FloatStorage".
    kList,  // Or a tuple.
    kDict,  // In `items`, keys and values take turns.
    kObject,
    kPersistentId,  // Refers to data outside the pickle. `items` are its parts.
  };

  // What was called to make this, or else "".
  std::string_view made_by() const {
    return callee != nullptr && callee->kind == kName
               ? std::string_view(callee->text)
               : "";
  }

  Kind kind = kOther;
  int64_t integer = 0;
  std::string text;
  std::vector<const PickledValue*> items;

  // Of an object. One that gets items, as an OrderedDict does, becomes a kDict
  // or a kList, and keeps these.
  const PickledValue* callee = nullptr;
  const PickledValue* arguments = nullptr;  // A kList.
  const PickledValue* state = nullptr;      // For its __setstate__, if any.
};

struct Pickle {
  // Reads protocols 2 to 5, from where `file` stands to the pickle's end.
  explicit Pickle(InputFile& file);
  Pickle(const Pickle&) = delete;

  std::deque<PickledValue> values;  // Owns them all.
  const PickledValue* root = nullptr;
};

}  // namespace tandem::internal
