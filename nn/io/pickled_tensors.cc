#include "nn/io/pickled_tensors.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tandem::internal {
namespace {

using Value = PickledValue;
using Items = std::vector<const Value*>;

// A few bytes can name one list many times, so the walk has limits of its own.
constexpr size_t kMaxNesting = 64;
constexpr size_t kMaxTensors = 1 << 20;
constexpr uint64_t kMaxSteps = 1 << 25;
constexpr uint64_t kKeyBytesPerStep = 4;

using TypeName = std::pair<std::string_view, Stored>;
constexpr TypeName kTypes[] = {
    {"BoolStorage", Stored::kBool},
    {"ByteStorage", Stored::kUInt8},
    {"CharStorage", Stored::kInt8},
    {"ShortStorage", Stored::kInt16},
    {"IntStorage", Stored::kInt32},
    {"LongStorage", Stored::kInt64},
    {"HalfStorage", Stored::kFloat16},
    {"BFloat16Storage", Stored::kBFloat16},
    {"FloatStorage", Stored::kFloat32},
    {"DoubleStorage", Stored::kFloat64},
    // Newer types have a storage of bytes, and the tensor names its dtype.
    {"UntypedStorage", Stored::kUInt8},
    {"uint16", Stored::kUInt16},
    {"uint32", Stored::kUInt32},
    {"uint64", Stored::kUInt64},
};

bool is_storage(const Value& id) {
  return id.kind == Value::kPersistentId && id.items.size() >= 5 &&
         id.items[0]->text == "storage";
}

// Reads the parts of one tensor, or of one storage.
class Parts {
 public:
  Parts(const InputFile& file, std::string_view name)
      : file_(file), name_(name) {}

  PickledStorage storage(const Value& id) const {
    if (!is_storage(id) || id.items[2]->kind != Value::kText) {
      malformed();
    }
    return {id.items[2]->text, type(*id.items[1]), count(*id.items[4])};
  }

  // From (storage, offset, shape, strides, requires_grad, hooks, ...).
  PickledTensor tensor(const Items& arguments, bool has_dtype) const {
    constexpr size_t kDType = 6;
    if (arguments.size() < (has_dtype ? kDType + 1 : 4)) {
      malformed();
    }
    PickledTensor tensor{std::string(name_), storage(*arguments[0]),
                         count(*arguments[1]), counts(*arguments[2]),
                         counts(*arguments[3])};
    if (tensor.sizes.size() != tensor.strides.size()) {
      malformed();
    }
    if (has_dtype) {
      tensor.storage.type = type(*arguments[kDType]);
      tensor.storage.length /= width_of(tensor.storage.type);
    }
    if (const size_t flags = kDType + (has_dtype ? 1 : 0);
        arguments.size() > flags && !arguments[flags]->items.empty()) {
      refuse("is negated or conjugated lazily; save its resolve_neg()");
    }
    // Before PyTorch 1.0, a storage could be a view: (key, offset, length).
    if (const Items& id = arguments[0]->items;
        id.size() > 5 && id[5]->items.size() == 3) {
      tensor.offset += count(*id[5]->items[1]);
    }
    return tensor;
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    file_.fail(absl::StrCat("holds a tensor",
                            name_.empty() ? "" : " named " + in_quotes(name_),
                            " that ", cause));
  }

  [[noreturn]] void malformed() const { refuse("is malformed"); }

 private:
  Stored type(const Value& name) const {
    const std::string_view last =
        std::string_view(name.text).substr(name.text.rfind('.') + 1);
    const TypeName* known = std::ranges::find(kTypes, last, &TypeName::first);
    if (known == std::end(kTypes)) {
      refuse(absl::StrCat("has the type ", in_quotes(name.text),
                          ", which Tandem lacks"));
    }
    return known->second;
  }

  uint64_t count(const Value& number) const {
    if (number.kind != Value::kInteger || number.integer < 0) {
      malformed();
    }
    return number.integer;
  }

  std::vector<uint64_t> counts(const Value& list) const {
    if (list.kind != Value::kList) {
      malformed();
    }
    if (list.items.size() > Shape::kMaxRank) {
      refuse(absl::StrCat("has ", list.items.size(),
                          " dimensions, over the limit of ", Shape::kMaxRank));
    }
    std::vector<uint64_t> numbers;
    numbers.reserve(list.items.size());
    for (const Value* item : list.items) {
      numbers.push_back(count(*item));
    }
    return numbers;
  }

  const InputFile& file_;
  std::string_view name_;
};

class Walk {
 public:
  explicit Walk(const InputFile& file) : file_(file) {}

  void visit(const Value& value, const std::string& name) {
    if (std::ranges::count(path_, &value) > 0) {
      return;  // It contains itself.
    }
    if (path_.size() == kMaxNesting) {
      file_.fail(
          absl::StrCat("is nested over the limit of ", kMaxNesting, " deep"));
    }
    spend(path_.size() + name.size() / kKeyBytesPerStep);
    path_.push_back(&value);
    const Items& items = value.items;
    for (size_t i = 0; value.kind == Value::kList && i < items.size(); ++i) {
      visit_item({Value::kInteger, static_cast<int64_t>(i)}, *items[i], name);
    }
    for (size_t i = 0; value.kind == Value::kDict && i < items.size(); i += 2) {
      visit_item(*items[i], *items[i + 1], name);
    }
    if (value.callee != nullptr) {
      visit_call(value.made_by(), value.arguments->items, value.state, name);
    }
    path_.pop_back();
  }

  std::vector<PickledTensor> tensors;

 private:
  void visit_item(const Value& key, const Value& item,
                  const std::string& parent) {
    spend(1);
    if (item.items.empty() && item.callee == nullptr) {
      return;
    }
    // No text stands for a key such as a tuple, so those are numbered.
    const std::string part = key.kind == Value::kText ? key.text
                             : key.kind == Value::kInteger
                                 ? absl::StrCat(key.integer)
                                 : absl::StrCat("?", unnamed_++);
    visit(item, parent.empty() ? part : absl::StrCat(parent, ".", part));
  }

  void visit_call(std::string_view callee, const Items& arguments,
                  const Value* state, const std::string& name) {
    const Parts parts(file_, name);
    const Items none;
    const Items& saved = state != nullptr ? state->items : none;
    if (callee == "torch._tensor._rebuild_from_type_v2" ||
        callee == "torch._tensor._rebuild_from_type") {
      // A subclass, or a tensor with attributes: (function, type, arguments,
      // state).
      if (arguments.size() < 3 ||
          arguments[0]->text.starts_with("torch._tensor.")) {
        parts.malformed();
      }
      visit_call(arguments[0]->text, arguments[2]->items, nullptr, name);
    } else if (callee == "torch._utils._rebuild_tensor" ||
               callee == "torch._utils._rebuild_tensor_v2" ||
               callee == "torch._utils._rebuild_tensor_v3") {
      add(parts.tensor(arguments, /*has_dtype=*/callee.ends_with("v3")));
    } else if (callee.starts_with("torch._utils._rebuild_parameter") ||
               callee ==
                   "torch._utils._rebuild_device_tensor_from_cpu_tensor" ||
               callee == "torch.nn.parameter.Parameter" ||
               callee == "torch.autograd.variable.Variable") {
      // The tensor comes first. The last two are from before PyTorch 1.0.
      if (arguments.empty() && saved.empty()) {
        parts.malformed();
      }
      visit(arguments.empty() ? *saved[0] : *arguments[0], name);
    } else if (callee.starts_with("torch._utils._rebuild_")) {
      parts.refuse(absl::StrCat(
          "is not dense, or has no values: it is made by ", in_quotes(callee)));
    } else if (callee.starts_with("torch.") && callee.ends_with("Tensor") &&
               saved.size() == 4) {
      add(parts.tensor(saved, /*has_dtype=*/false));  // As in PyTorch 0.1.
    } else if (callee == "collections.OrderedDict" && !arguments.empty()) {
      for (const Value* pair : arguments[0]->items) {  // As in Python 2.
        if (pair->items.size() != 2) {
          file_.fail(
              "has a corrupt pickle: an OrderedDict is not made of pairs");
        }
        visit_item(*pair->items[0], *pair->items[1], name);
      }
    }
  }

  void add(PickledTensor tensor) {
    if (tensors.size() == kMaxTensors) {
      file_.fail(
          absl::StrCat("holds over the limit of ", kMaxTensors, " tensors"));
    }
    spend(tensor.storage.key.size() / kKeyBytesPerStep);
    tensors.push_back(std::move(tensor));
  }

  void spend(uint64_t steps) {
    steps_ += steps;
    if (steps_ > kMaxSteps) {
      file_.fail(absl::StrCat("takes over the limit of ", kMaxSteps,
                              " steps to list: its parts repeat too often"));
    }
  }

  const InputFile& file_;
  Items path_;
  uint64_t steps_ = 0, unnamed_ = 0;
};

}  // namespace

std::vector<PickledTensor> find_tensors(const InputFile& file,
                                        const Pickle& pickle) {
  Walk walk(file);
  walk.visit(*pickle.root, "");
  if (walk.tensors.empty() && std::ranges::any_of(pickle.values, is_storage)) {
    file.fail(
        "has tensors only inside Python objects, as torch.save(model) gives; "
        "save model.state_dict() instead");
  }
  return std::move(walk.tensors);
}

std::map<std::string, PickledStorage> find_storages(const InputFile& file,
                                                    const Pickle& pickle) {
  std::map<std::string, PickledStorage> storages;
  for (const Value& value : pickle.values) {
    if (is_storage(value)) {
      const PickledStorage storage = Parts(file, "").storage(value);
      storages.emplace(storage.key, storage);
    }
  }
  return storages;
}

}  // namespace tandem::internal
