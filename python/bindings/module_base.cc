// What nn.Module does for every layer of every step. The rest of it is Python.
#include "python/bindings/module_base.h"

#include "absl/container/flat_hash_set.h"
#include "python/bindings/table.h"

namespace tandem::python {
namespace {

struct Names {
  static PyObject* of(const char* text) {
    return PyUnicode_InternFromString(text);
  }

  // The dicts of members. Programs edit them, so they are always consulted.
  PyObject* tables[3] = {of("_parameters"), of("_modules"), of("_buffers")};
  PyObject* detours[4] = {of("_forward_hooks"), of("_forward_pre_hooks"),
                          of("_is_full_backward_hook"),
                          of("_compiled_call_impl")};
  PyObject *forward = of("forward"), *detour = of("_call_with_detours");
};

const Names& names() {
  static const Names all;
  return all;
}

Object attributes_of(PyObject* module) {
  return Object::own(PyObject_GenericGetDict(module, nullptr));
}

PyObject* call_module(PyObject* self, PyObject* arguments,
                      PyObject* keywords) try {
  const Object own = attributes_of(self);
  const bool has_detour =
      std::ranges::any_of(names().detours, [&](PyObject* name) {
        PyObject* value = PyDict_GetItem(own.get(), name);
        return value != nullptr && value != Py_None &&
               (!PyDict_Check(value) || PyDict_Size(value) > 0) &&
               value != Py_False;
      });
  const Object method = Object::own(
      PyObject_GetAttr(self, has_detour ? names().detour : names().forward));
  return PyObject_Call(method.get(), arguments, keywords);
} catch (const std::exception&) {
  set_python_error();
  return nullptr;
}

// Python calls it when an attribute is not found in the usual places.
PyObject* find_member(PyObject* self, PyObject* name) try {
  const Object own = attributes_of(self);
  for (PyObject* key : names().tables) {
    PyObject* table = PyDict_GetItem(own.get(), key);
    if (PyObject* member =
            table != nullptr ? PyDict_GetItem(table, name) : nullptr) {
      return Py_NewRef(member);
    }
  }
  raise(PyExc_AttributeError, "'", Object::borrow(self).type_name(),
        "' object has no attribute '", Object::borrow(name).str(), "'");
} catch (const std::exception&) {
  set_python_error();
  return nullptr;
}

// Each parameter once, in order. It loops, as a model may be of any depth.
std::vector<Object> all_parameters(const Object& root) {
  const auto for_each_member = [](const Object& module, PyObject* key, auto f) {
    PyObject* table = PyDict_GetItem(attributes_of(module.get()).get(), key);
    PyObject* member = nullptr;
    for (Py_ssize_t at = 0;
         table != nullptr && PyDict_Next(table, &at, nullptr, &member) != 0;) {
      f(member);
    }
  };
  std::vector<Object> found, waiting{root};
  absl::flat_hash_set<PyObject*> seen({Py_None}, 32);
  while (!waiting.empty()) {
    const Object module = std::move(waiting.back());
    waiting.pop_back();
    if (!seen.insert(module.get()).second) {
      continue;
    }
    for_each_member(module, names().tables[0], [&](PyObject* parameter) {
      if (seen.insert(parameter).second) {
        found.push_back(Object::borrow(parameter));
      }
    });
    const auto first = std::ssize(waiting);
    for_each_member(module, names().tables[1], [&](PyObject* child) {
      waiting.push_back(Object::borrow(child));
    });
    std::reverse(waiting.begin() + first, waiting.end());
  }
  return found;
}

const Rows kModules(kPrivate, [](Table& t) {
  t("_all_parameters(module)", all_parameters);
});

}  // namespace

Object make_module_base() {
  static PyMethodDef methods[] = {{"__getattr__", find_member, METH_O}, {}};
  PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_module)},
                         {Py_tp_methods, methods},
                         {}};
  PyType_Spec spec{"tandem._C.ModuleBase", 0, 0, Py_TPFLAGS_BASETYPE, slots};
  return Object::own(PyType_FromSpec(&spec));
}

}  // namespace tandem::python
