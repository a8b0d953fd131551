// Optimizers, schedules and loss scaling, on state that Python keeps.
#include "absl/container/node_hash_map.h"
#include "nn/optim/by_name.h"
#include "nn/optim/grad_scaler.h"
#include "python/bindings/table.h"

namespace tandem::python {

using internal::Numbers;

// A dictionary, flattened as nn/optim/by_name.h describes.
template <>
struct Python<Numbers> {
  static void add(Numbers& all, const std::string& path, PyObject* x,
                  int depth) {
    const auto prefix = [&] { return depth > 0 ? path + '.' : std::string(); };
    if (const std::optional<double> number = Python<double>::from(x)) {
      all[path] = *number;
    } else if (const Tensor* one = tensor_in(x);
               one != nullptr && one->numel() == 1) {
      all[path] = one->item<double>();
    } else if (PyUnicode_Check(x)) {
      all[path + "=" + Object::borrow(x).str()] = 1;
    } else if (depth < 3 && PyDict_Check(x)) {
      PyObject *key = nullptr, *value = nullptr;
      for (Py_ssize_t at = 0; PyDict_Next(x, &at, &key, &value) != 0;) {
        const Object held = Object::borrow(value);
        add(all, prefix() + Object::borrow(key).str(), value, depth + 1);
      }
    } else if (depth < 3 && !path.starts_with("param")) {
      int index = 0;
      for (const Object& item : Python<std::vector<Object>>::from(x).value_or(
               std::vector<Object>())) {
        add(all, prefix() + std::to_string(index++), item.get(), depth + 1);
      }
    }
  }
  static std::optional<Numbers> from(PyObject* given) {
    Numbers all;
    add(all, "", given, 0);
    return all;
  }
  static std::string hint() { return "dict[str, Any]"; }
};

namespace {

// dict.get(key), where the dictionary too may be None.
Object entry_of(const Object& dict, const Object& key) {
  if (!dict.is_none() && !PyDict_Check(dict.get())) {
    raise(PyExc_TypeError,
          "an optimizer's groups and state must be dicts, not ",
          dict.type_name());
  }
  PyObject* found =
      dict.is_none() ? nullptr : PyDict_GetItemWithError(dict.get(), key.get());
  check(PyErr_Occurred() != nullptr ? -1 : 0);
  return found != nullptr ? Object::borrow(found) : Object();
}

// The object for a key that the library holds for good. It keeps its hash.
const Object& key_object(std::string_view key) {
  static auto& known = *new absl::node_hash_map<const char*, Object>;
  Object& object = known[key.data()];
  if (object.is_none()) {
    object = Object::own(PyUnicode_InternFromString(std::string(key).c_str()));
  }
  return object;
}

std::optional<double> option_in(const Object& group, std::string_view path) {
  const std::string_view key = path.substr(0, path.find('.'));
  Object value = entry_of(group, key_object(key));
  if (key != path && !value.is_none()) {
    value = Object::own(PySequence_GetItem(value.get(), path.back() - '0'));
  }
  const Tensor* tensor = tensor_in(value.get());
  return tensor != nullptr ? tensor->item<double>()
                           : Python<double>::from(value.get());
}

void step_group(const std::string& name, const std::vector<Object>& params,
                const Object& group, const Object& states) {
  const auto& rule = internal::UpdateRule::named(name);
  std::vector<Object> keys;
  std::ranges::transform(rule.state_keys(), std::back_inserter(keys),
                         key_object);
  std::vector<Object> before(keys.size());
  Tensors after(keys.size());
  const auto option = [&](std::string_view key) {
    return option_in(group, key);
  };
  rule.step(option, [&](internal::UpdateRule::Update update) {
    for (const Object& p : params) {
      Object state = entry_of(states, p);
      for (size_t k = 0; k < keys.size(); ++k) {
        before[k] = entry_of(state, keys[k]);
        after[k] = expect<Optional>("state", before[k].get());
      }
      update(expect<Borrowed>("a parameter", p.get()), after);
      for (size_t k = 0; k < keys.size(); ++k) {
        if (const Object made = to_python(after[k]);
            made.get() != before[k].get()) {
          state = Object::own(PyObject_GetItem(states.get(), p.get()));
          check(PyObject_SetItem(state.get(), keys[k].get(), made.get()));
        }
      }
    }
  });
}

const Rows kOptimizers(kPrivate, [](Table& t) {
  t("_step_group(name, params, group, states)", step_group);
  t("_step_lbfgs(params, closure, state, group)", internal::step_lbfgs);
  t("_scheduled(name, numbers, group, chains)", internal::scheduled);
  t("_step_restarts(state, epoch)", internal::step_restarts);
  t("_step_plateau(state, metric, rates)", internal::step_plateau);
  t("_step_scale(state, was_good)", internal::step_scale);
  t("_unscale_gradients(grads, scale, device)", internal::unscale_gradients);
});

}  // namespace
}  // namespace tandem::python
