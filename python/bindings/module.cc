// The extension module tandem._C.
#include <unwind.h>

#include "python/bindings/dispatch.h"
#include "python/bindings/module_base.h"
#include "tensor/warnings.h"

namespace tandem::python {
namespace {

const Rows kSetUp(kPrivate, [](Table& t) {
  t("_set_classes(types, tensor)",
    [](const Object& types, const Object& tensor) {
      set_types_module(types);
      set_tensor_class(tensor);
    });
  t("_rows()", [] {  // For tools/package/stubs.py.
    std::vector<Object> all;
    for (const auto& [key, rows] : collect_rows()) {
      for (const Row& row : rows) {
        all.push_back(to_python(std::tuple(int64_t{key.first}, key.second,
                                           row.parameters(), row.hints())));
      }
    }
    return all;
  });
});

void warn_in_python(const Warning& warning) {
  const WithGil gil;
  check(PyErr_WarnFormat(PyExc_UserWarning, 1, "%s", warning.message.c_str()));
}

Object make_module() {
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "tandem._C", nullptr,
                                -1};
  Object module = Object::own(PyModule_Create(&definition));
  const Object functional = Object::own(PyModule_New("tandem._C._nn"));
  check(PyDict_SetItemString(PyImport_GetModuleDict(), "tandem._C._nn",
                             functional.get()));
  const Object base = make_tensor_base();
  module.set_attr("_nn", functional);
  module.set_attr("TensorBase", base);
  module.set_attr("ModuleBase", make_module_base());
  add_exception_types(module);
  set_warning_handler(warn_in_python);

  std::vector<std::string> public_names;
  for (auto& [key, rows] : collect_rows()) {
    const auto& [place, name] = key;
    const bool has_setter = rows.size() > 1;
    PyMethodDef* method = define(place, name, std::move(rows));
    if (place == kMethod) {
      base.set_attr(name.c_str(),
                    Object::own(PyDescr_NewMethod(
                        reinterpret_cast<PyTypeObject*>(base.get()), method)));
      continue;
    }
    const Object& home = place == kFunctional ? functional : module;
    const Object function = Object::own(
        PyCFunction_NewEx(method, home.get(), home.attr("__name__").get()));
    if (place == kProperty) {
      base.set_attr(
          name.c_str(),
          call(Object::borrow(reinterpret_cast<PyObject*>(&PyProperty_Type)),
               function, has_setter ? function : Object()));
    } else {
      home.set_attr(name.c_str(), function);
    }
    if (place == kFunction) {
      public_names.push_back(name);
    }
  }
  module.set_attr("__all__", to_python(public_names));
  return module;
}

}  // namespace
}  // namespace tandem::python

// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier)
PyMODINIT_FUNC PyInit__C() try {
  // The wheel's own libgcc sets itself up in its first unwind, and aborts if
  // the system's begins that one, as it does when Python ends a daemon thread.
  _Unwind_Backtrace([](auto*, void*) { return _URC_END_OF_STACK; }, nullptr);
  return tandem::python::make_module().release();
} catch (const std::exception&) {
  tandem::python::set_python_error();
  return nullptr;
}
