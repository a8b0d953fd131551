// Names a pickle's tensors. Four rounds give each tensor its simplest keys:
//
//   1. dicts, lists, and what a module's state_dict() has;
//   2. other objects, nearest first, since they often refer to each other;
//   3. extras, such as a module's plain attributes. They mostly repeat what is
//      listed, as an LSTM's _flat_weights do, so only new tensors count;
//   4. whatever is left, such as a tensor that is a dict's key.
#include <algorithm>
#include <deque>
#include <ranges>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "autograd/factories.h"
#include "nn/io/weights/pickled_tensors.h"
#include "nn/io/weights/stored_array.h"

namespace tandem::internal {
namespace {

using Value = PickledValue;
using Items = std::vector<const Value*>;

// A small pickle can refer to one list many times, so the walk has its own
// limits. All but kMaxNesting scale with Pickle::max_values.
constexpr size_t kMaxNesting = 64;
constexpr uint64_t kValuesPerTensor = 4;
constexpr uint64_t kStepsPerValue = 8;
constexpr uint64_t kKeyBytesPerStep = 4;

// Name prefixes of the callables that only wrap their first argument.
constexpr std::string_view kWrappers[] = {
    "torch._utils._rebuild_parameter",
    "torch._utils._rebuild_device_tensor_from_",
    "torch.nn.parameter.Parameter",
    "torch.jit._pickle.",
    "torch.return_types.",
    "torch.fx.graph_module.reduce_graph_module",
    "collections.Counter",
    "builtins.set",
    "builtins.frozenset",
    "__builtin__.set",
    "__builtin__.frozenset",
};

// What `value` stands for, if it is a mere wrapper. Otherwise null.
const Value* content_of(const Value& value) {
  const std::string_view callee = value.made_by();
  if (callee.empty()) {
    return objects_of_array(value);
  }
  for (const std::string_view name : kWrappers) {
    if (callee.starts_with(name) && value.kind == Value::kObject &&
        !value.arguments->items.empty()) {
      return value.arguments->items[0];
    }
  }
  if (value.state == nullptr || value.state->items.empty()) {
    return nullptr;
  }
  if (callee == "torch.nn.parameter.Parameter" ||
      callee == "torch.autograd.variable.Variable") {
    return value.state->items[0];  // Before PyTorch 1.0.
  }
  return callee.starts_with("numpy.") && callee.ends_with("reconstruct")
             ? value.state
             : nullptr;
}

// The attributes that were given to a tensor or a parameter, or null.
const Value* attributes_of_tensor(const Value& value) {
  const std::string_view callee = value.made_by();
  return (callee.starts_with("torch._tensor._rebuild_from_type") ||
          callee == "torch._utils._rebuild_parameter_with_state") &&
                 value.arguments->items.size() == 4
             ? value.arguments->items[3]
             : nullptr;
}

bool is_script_module(const Value& value) {
  return value.made_by().starts_with("__torch__.") && value.state != nullptr &&
         value.state->kind == Value::kDict;
}

bool is_registry(const Value& key) {
  return key.text == "_parameters" || key.text == "_buffers" ||
         key.text == "_modules";
}

// A module's __dict__, if `value` is that or the module. Otherwise null.
const Value* attributes_of_module(const Value& value) {
  const Value& dict = value.state != nullptr ? *value.state : value;
  return is_script_module(value) || (dict.find("_parameters") != nullptr &&
                                     dict.find("_modules") != nullptr)
             ? &dict
             : nullptr;
}

// Whether `dict` is the state_dict() of an optimizer, scheduler or GradScaler.
// A checkpoint that merely has a `last_epoch` beside its weights is not.
bool is_training_state(const Value& dict) {
  const auto has = [&](std::string_view key) {
    return dict.find(key) != nullptr;
  };
  return has("param_groups") || has("_growth_tracker") || has("_last_lr") ||
         (has("last_epoch") &&
          (has("base_lrs") || has("min_lrs") ||
           std::ranges::all_of(dict.items, &Value::is_leaf)));
}

Tensor tensor_of(const Value& number) {
  return number.kind == Value::kReal ? tensor(std::vector{number.real()}, {})
         : number.kind == Value::kInteger
             ? tensor(std::vector{number.integer}, {})
             : tensor(std::vector{number.integer != 0}, {});
}

struct Place {
  std::string key;
  const Value* owner = nullptr;  // The outermost object on the way here.
  bool is_extra = false;
  bool takes_numbers = false;
};

class Walk {
 public:
  Walk(const InputFile& file, const Pickle& pickle, StorageSource storages,
       Entries& entries)
      : file_(file),
        pickle_(pickle),
        tensors_(file, pickle, std::move(storages)),
        entries_(entries) {}

  void run(const std::string& root) {
    visit(*pickle_.root, {root});
    while (!objects_.empty() || !extras_.empty()) {
      std::deque<Postponed>& queue = objects_.empty() ? extras_ : objects_;
      const Postponed next = std::move(queue.front());
      queue.pop_front();
      (this->*next.visit)(*next.value, next.place);
    }
    // Round 4 runs backwards, since a sparse tensor's parts precede it. It
    // skips leftover scalars (dict keys) and storages (parts of tensors).
    for (const Value& value : std::views::reverse(pickle_.values)) {
      if (is_tensor(value) && content_of(value) == nullptr &&
          !is_numpy_scalar(value) && !is_storage(value) &&
          !tensors_.has_rebuilt(value)) {
        const Place place{join_keys(root, unnamed()), &value};
        add(tensors_.rebuild(value, place.key), place);
      }
    }
  }

 private:
  struct Postponed {
    void (Walk::*visit)(const Value&, const Place&);
    const Value* value;
    Place place;
  };

  void visit(const Value& value, const Place& place) {
    if (value.is_number() && place.takes_numbers) {
      return add({tensor_of(value)}, place);
    }
    const bool in_object = place.owner != nullptr;
    if (value.is_leaf() || &value == place.owner ||
        std::ranges::count(path_, &value) > 0 ||
        (in_object && !place.takes_numbers && barren_.contains(&value)) ||
        (in_object && path_.size() == kMaxNesting)) {
      return;
    }
    if (path_.size() == kMaxNesting) {
      file_.fail("is nested over the limit of ", kMaxNesting, " deep");
    }
    spend(path_.size() + value.items.size() / 2 +
          (value.state != nullptr ? value.state->items.size() / 2 : 0));
    const uint64_t before = count_;
    path_.push_back(&value);
    visit_by_kind(value, place);
    path_.pop_back();
    if (in_object && count_ == before) {
      barren_.insert(&value);
    }
  }

  void visit_by_kind(const Value& value, const Place& place) {
    if (const Value* attributes = attributes_of_tensor(value)) {
      postpone_extra(&Walk::visit_state, *attributes, place, value);
    }
    if (const Value* content = content_of(value)) {
      visit(*content, place);
    } else if (is_tensor(value)) {
      if (!place.is_extra || !tensors_.has_rebuilt(value)) {
        add(tensors_.rebuild(value, place.key), place);
      }
    } else if (const Value* attributes = attributes_of_module(value)) {
      visit_module(value, attributes->items, place);
    } else if (value.made_by() == "collections.OrderedDict" &&
               !value.arguments->items.empty()) {
      visit_pairs(value.arguments->items[0]->items, place);
    } else if (value.kind != Value::kObject) {
      visit_items(value, place);
      if (value.callee != nullptr) {  // A subclass of dict or list.
        postpone_extra(&Walk::visit_object, value, place, value);
      }
    } else if (place.is_extra) {
      postpone_extra(&Walk::visit_object, value, place, value);
    } else {
      objects_.push_back(
          {&Walk::visit_object,
           &value,
           {place.key, place.owner != nullptr ? place.owner : &value}});
    }
  }

  void visit_items(const Value& value, Place place) {
    const Items& items = value.items;
    place.takes_numbers |= !place.is_extra && is_training_state(value);
    for (size_t i = 0; value.kind == Value::kList && i < items.size(); ++i) {
      visit_item({Value::kInteger, static_cast<int64_t>(i)}, *items[i], place);
    }
    for (size_t i = 0; value.kind == Value::kDict && i < items.size(); i += 2) {
      visit_item(*items[i], *items[i + 1], place);
    }
  }

  // Python 2 makes an OrderedDict from a list of pairs.
  void visit_pairs(const Items& pairs, const Place& place) {
    for (const Value* pair : pairs) {
      if (pair->items.size() != 2) {
        file_.fail("has a corrupt pickle: an OrderedDict is not made of pairs");
      }
      visit_item(*pair->items[0], *pair->items[1], place);
    }
  }

  void visit_item(const Value& key, const Value& item, const Place& parent) {
    spend(1);
    if (!item.is_leaf() || (item.is_number() && parent.takes_numbers)) {
      visit(item, below(parent, key));
    }
  }

  // A TorchScript module has plain attributes, not _parameters and _modules.
  void visit_module(const Value& module, const Items& attributes, Place place) {
    place.takes_numbers = false;
    const bool scripted = is_script_module(module);
    for (size_t i = 0; i < attributes.size(); i += 2) {
      const Value &name = *attributes[i], &item = *attributes[i + 1];
      if (is_registry(name)) {
        visit(item, place);
      } else if (scripted && (is_tensor(item) || is_script_module(item))) {
        visit_item(name, item, place);
      } else if (!item.is_leaf()) {
        postpone_extra(&Walk::visit, item, below(place, name), module);
      }
    }
  }

  // The arguments are a named tuple's fields, or what __reduce__ gave.
  void visit_object(const Value& object, const Place& place) {
    visit_items(*object.arguments, place);
    if (object.state != nullptr) {
      visit_state(*object.state, place);
    }
  }

  // A class with __slots__ has the state (its __dict__ or None, its slots).
  void visit_state(const Value& state, const Place& place) {
    const Items& parts = state.items;
    if (state.kind == Value::kList && parts.size() == 2 &&
        parts[1]->kind == Value::kDict &&
        (parts[0]->kind == Value::kDict || parts[0]->kind == Value::kOther)) {
      visit(*parts[0], place);
      visit(*parts[1], place);
    } else {
      visit(state, place);
    }
  }

  void postpone_extra(decltype(Postponed::visit) visit, const Value& value,
                      const Place& place, const Value& owner) {
    extras_.push_back({visit, &value, {place.key, &owner, /*is_extra=*/true}});
  }

  Place below(Place place, const Value& key) {
    place.key = join_keys(place.key, name_of(key, place));
    spend(place.key.size() / kKeyBytesPerStep);
    return place;
  }

  // A key with no text form, such as a tuple, is named "?0", "?1" and so on.
  std::string name_of(const Value& key, const Place& place) {
    if (key.kind == Value::kText && key.text.size() <= kMaxNameBytes) {
      return key.text;
    }
    if (is_numpy_scalar(key)) {
      const Tensor& number = tensors_.rebuild(key, place.key).tensor;
      if (number.defined() && !is_floating(number.dtype())) {
        return absl::StrCat(number.item<int64_t>());
      }
    }
    return key.kind == Value::kInteger ? absl::StrCat(key.integer) : unnamed();
  }

  std::string unnamed() { return absl::StrCat("?", unnamed_++); }

  void add(const Entry& entry, const Place& place) {
    count_ += 1 + entry.parts.size();
    if (const uint64_t limit = pickle_.max_values / kValuesPerTensor;
        count_ > limit) {
      file_.fail("holds over the limit of ", limit, " tensors");
    }
    spend((1 + entry.parts.size()) * place.key.size() / kKeyBytesPerStep);
    // An object's arguments and its state may come to the same key.
    for (std::string key = place.key; !entries_.add(key, entry);
         key = place.key + unnamed()) {
      if (place.owner == nullptr) {
        file_.fail("has two tensors with the key ", in_quotes(key));
      }
    }
  }

  void spend(uint64_t steps) {
    steps_ += steps;
    if (const uint64_t limit = pickle_.max_values * kStepsPerValue;
        steps_ > limit) {
      file_.fail("takes over the limit of ", limit,
                 " steps to list: its parts repeat too often");
    }
  }

  const InputFile& file_;
  const Pickle& pickle_;
  PickledTensors tensors_;
  Entries& entries_;

  Items path_;
  std::deque<Postponed> objects_, extras_;
  // Values inside objects whose visit added no entry, and which are not visited
  // again. Postponed objects are among them, which ends reference cycles.
  absl::flat_hash_set<const Value*> barren_;
  uint64_t count_ = 0, steps_ = 0, unnamed_ = 0;
};

}  // namespace

void list_pickle(const InputFile& file, const Pickle& pickle,
                 StorageSource storages, const std::string& root,
                 Entries& entries) {
  Walk(file, pickle, std::move(storages), entries).run(root);
}

}  // namespace tandem::internal
