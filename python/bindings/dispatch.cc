#include "python/bindings/dispatch.h"

#include <algorithm>
#include <array>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "autograd/grad_mode.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/runtime/thread_state.h"

namespace tandem::python {
namespace {

constexpr size_t kMaxNames = 1536;
constexpr size_t kMaxParameters = 32;

// A signature, parsed.
struct Form {
  std::vector<Object> names;
  std::vector<std::optional<Object>> defaults;
  size_t positional = 0;
  bool spreads = false;   // The last positional parameter is `*size`.
  bool collects = false;  // The last parameter is `**options`.
};

struct Entry {
  std::string name, doc;
  std::vector<Row> rows;
  bool is_method;
  bool has_out;
  bool writes;              // To its first argument.
  bool is_operator;         // It leaves operands of other types to them.
  std::vector<Form> forms;  // Parsed on the first call, to keep imports quick.
  PyMethodDef definition;
};

struct Call {
  std::span<PyObject* const> positional;
  PyObject* const* keyword_values;
  PyObject* keywords;  // A tuple, or null.

  Py_ssize_t keyword_count() const {
    return keywords != nullptr ? Py_SIZE(keywords) : 0;
  }
};

std::array<Entry*, kMaxNames> entries;

Form parse(const Row& row) {
  Form form;
  bool by_keyword = false;
  for (const std::string& parameter : row.parameters()) {
    if (parameter == "*") {
      by_keyword = true;
      continue;
    }
    const size_t stars = parameter.find_first_not_of('*');
    const size_t equals = parameter.find('=');
    form.names.push_back(Object::own(PyUnicode_InternFromString(
        parameter.substr(stars, equals - stars).c_str())));
    form.defaults.emplace_back();
    if (equals != std::string::npos || stars == 2) {
      const Object code = Object::own(
          Py_CompileString(stars == 2 ? "None" : &parameter[equals + 1],
                           "a default", Py_eval_input));
      const Object scope = Object::own(PyDict_New());
      form.defaults.back() =
          Object::own(PyEval_EvalCode(code.get(), scope.get(), scope.get()));
    }
    form.positional += by_keyword || stars == 2 ? 0 : 1;
    form.spreads |= stars == 1;
    form.collects |= stars == 2;
    by_keyword |= stars == 1;
  }
  return form;
}

bool is(PyObject* keyword, const char* text) {
  return PyUnicode_CompareWithASCIIString(keyword, text) == 0;
}

// The parameter that a keyword names, or one past the last.
size_t place_of(PyObject* keyword, const Form& form) {
  // Keywords are nearly always interned, like the names.
  auto at = std::ranges::find(form.names, keyword, &Object::get);
  if (at == form.names.end()) {
    at = std::ranges::find_if(form.names, [&](const Object& name) {
      return PyUnicode_Compare(keyword, name.get()) == 0 ||
             (is(keyword, "axis") && is(name.get(), "dim")) ||  // As in NumPy.
             (is(keyword, "keepdims") && is(name.get(), "keepdim"));
    });
  }
  return at - form.names.begin();
}

Object write_to_out(const Object& result, PyObject* given) {
  const auto out = expect<Tensor>("out", given);
  const auto value = expect<Tensor>("a result for `out`", result.get());
  if (is_grad_enabled() && (value.requires_grad() || out.requires_grad())) {
    internal::fail("out= cannot be differentiated, but a tensor requires grad");
  }
  if (out.dtype() != value.dtype()) {
    internal::fail("out= must have the result's type, ", value.dtype(),
                   ", not ", out.dtype());
  }
  if (out.shape() != value.shape()) {
    internal::replace_data(out, out.numel() == value.numel()
                                    ? out.reshape(value.shape())
                                    : out.new_empty(value.shape()));
  }
  const internal::DataWriteScope scope(internal::impl(out).is_data);
  return object_for(out.copy_(value));
}

// Calls the row if the arguments fit it.
std::optional<Object> attempt(const Entry& entry, size_t index,
                              const Call& call) {
  const Form& form = entry.forms[index];
  std::array<PyObject*, kMaxParameters> slots;  // NOLINT(*-member-init)
  std::fill_n(slots.begin(), form.names.size(), nullptr);
  std::span<PyObject* const> given = call.positional;
  std::optional<Object> spread, collected;
  if (const size_t first = form.positional - 1;
      form.spreads && given.size() > first &&
      (given.size() > first + 1 || !items_of(given[first]))) {
    spread = Object::own(PyTuple_New(std::ssize(given.subspan(first))));
    for (size_t i = first; i < given.size(); ++i) {
      PyTuple_SetItem(spread->get(), static_cast<Py_ssize_t>(i - first),
                      Py_NewRef(given[i]));
    }
    slots[first] = spread->get();
    given = given.first(first);
  }
  if (given.size() > form.positional) {
    return std::nullopt;
  }
  std::ranges::copy(given, slots.begin());

  PyObject* out = Py_None;
  for (Py_ssize_t i = 0; i < call.keyword_count(); ++i) {
    PyObject* keyword = PyTuple_GetItem(call.keywords, i);
    const size_t place = place_of(keyword, form);
    if (place < form.names.size() - (form.collects ? 1 : 0)) {
      if (std::exchange(slots[place], call.keyword_values[i]) != nullptr) {
        return std::nullopt;
      }
    } else if (entry.has_out && is(keyword, "out")) {
      out = call.keyword_values[i];
    } else if (form.collects) {
      collected = collected ? collected : Object::own(PyDict_New());
      check(PyDict_SetItem(collected->get(), keyword, call.keyword_values[i]));
      slots[form.names.size() - 1] = collected->get();
    } else {
      return std::nullopt;
    }
  }
  for (size_t i = given.size(); i < form.names.size(); ++i) {
    if (const std::optional<Object>& fallback = form.defaults[i];
        slots[i] == nullptr && fallback) {
      slots[i] = fallback->get();
    } else if (slots[i] == nullptr) {
      return std::nullopt;
    }
  }
  const Tensor* target =
      entry.writes && !form.names.empty() ? tensor_in(slots[0]) : nullptr;
  const internal::DataWriteScope scope(target != nullptr &&
                                       internal::impl(*target).is_data);
  std::optional<Object> result = entry.rows[index].call(slots.data());
  return result && out != Py_None ? write_to_out(*result, out) : result;
}

[[noreturn]] void refuse(const Entry& entry, const Call& call) {
  std::vector<std::string> given;
  for (PyObject* value : call.positional) {
    given.push_back(Object::borrow(value).type_name());
  }
  for (Py_ssize_t i = 0; i < call.keyword_count(); ++i) {
    given.push_back(
        concat(Object::borrow(PyTuple_GetItem(call.keywords, i)).str(), "=",
               Object::borrow(call.keyword_values[i]).type_name()));
  }
  raise(PyExc_TypeError, entry.name, "() got (", absl::StrJoin(given, ", "),
        "), but Tandem has only:\n", entry.doc);
}

Object resolve(Entry& entry, const Call& call) {
  if (entry.forms.empty()) {
    std::vector<Form> forms;
    std::ranges::transform(entry.rows, std::back_inserter(forms), parse);
    if (entry.forms.empty()) {  // Parsing may have let another thread in.
      entry.forms = std::move(forms);
    }
  }
  // Converting an argument may call another op.
  const absl::Cleanup restore = [outer = reads_tensors] {
    reads_tensors = outer;
  };
  for (const bool reads : {false, true}) {
    reads_tensors = reads;
    for (size_t i = 0; i < entry.rows.size(); ++i) {
      if (std::optional<Object> result = attempt(entry, i, call)) {
        return *std::move(result);
      }
    }
  }
  if (!entry.is_operator) {
    refuse(entry, call);
  }
  return Object::borrow(Py_NotImplemented);
}

[[gnu::noinline]] PyObject* dispatch(Entry& entry, PyObject* self,
                                     PyObject* const* arguments,
                                     Py_ssize_t count, PyObject* keywords) try {
  Call call{{arguments, arguments + count}, arguments + count, keywords};
  std::array<PyObject*, kMaxParameters> with_self;  // NOLINT(*-member-init)
  if (entry.is_method) {
    if (count >= std::ssize(with_self)) {
      refuse(entry, call);
    }
    with_self[0] = self;
    std::ranges::copy(call.positional, with_self.begin() + 1);
    call.positional = std::span(with_self).first(count + 1);
  }
  return resolve(entry, call).release();
} catch (const std::exception&) {
  set_python_error();
  return nullptr;
}

// CPython tells methods apart only by their C function, so each has its own.
template <size_t kIndex>
PyObject* enter(PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                PyObject* keywords) {
  return dispatch(*entries[kIndex], self, arguments, count, keywords);
}

template <size_t... kIndex>
constexpr auto entrances(std::index_sequence<kIndex...> /*all*/) {
  return std::array<decltype(&enter<0>), kMaxNames>{enter<kIndex>...};
}

}  // namespace

PyMethodDef* define(Places place, const std::string& name,
                    std::vector<Row> rows) {
  static constexpr auto kEntrances =
      entrances(std::make_index_sequence<kMaxNames>());
  static size_t count = 0;
  const bool is_special = name.starts_with("__");
  const bool is_assignment =
      name == "__setitem__" || (name.starts_with("__i") && name != "__index__");
  auto* entry = new Entry{
      .name = name,
      .doc = absl::StrJoin(
          rows, "\n",
          [](std::string* text, const Row& row) { *text += row.signature; }),
      .rows = std::move(rows),
      .is_method = place == kMethod,
      .has_out = place == kFunction,
      .writes = is_special ? is_assignment : name.ends_with('_')};
  entry->is_operator =
      is_special && entry->rows[0].signature.ends_with("other)");
  entries.at(count) = entry;
  entry->definition = {entry->name.c_str(),
                       reinterpret_cast<PyCFunction>(
                           reinterpret_cast<void (*)()>(kEntrances[count++])),
                       METH_FASTCALL | METH_KEYWORDS, entry->doc.c_str()};
  return &entry->definition;
}

}  // namespace tandem::python
