#include "python/bindings/object.h"

#include <unistd.h>

#include <new>

#include "absl/strings/str_replace.h"

namespace tandem::python {
namespace {

PyObject* data_error = nullptr;
PyObject* out_of_memory_error = nullptr;

// The library's advice is spelled for C++.
std::string in_python_terms(const char* message) {
  return absl::StrReplaceAll(message,
                             {{"{.retain_graph = true}", "retain_graph=True"},
                              {"a NoGradGuard", "no_grad()"}});
}

// While the interpreter shuts down, it ends a daemon thread that asks for the
// GIL by unwinding it. No destructor may pass that on, so the thread stays.
[[noreturn]] void wait_for_exit() {
  for (;;) {
    pause();
  }
}

}  // namespace

Object Object::own(PyObject* result) {
  return result != nullptr ? Object(result) : throw PythonError();
}

Object Object::attr(const char* name) const {
  return own(PyObject_GetAttrString(pointer_, name));
}

void Object::set_attr(const char* name, const Object& value) const {
  check(PyObject_SetAttrString(pointer_, name, value.get()));
}

std::string Object::str() const {
  const Object text =
      PyUnicode_CheckExact(pointer_) ? *this : own(PyObject_Str(pointer_));
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.get(), &size);
  return bytes != nullptr ? std::string(bytes, size) : throw PythonError();
}

std::string Object::type_name() const {
  return own(PyType_GetName(Py_TYPE(pointer_))).str();
}

SharedObject share(Object object) {
  return {new Object(std::move(object)), [](const Object* held) {
            if (Py_IsInitialized() != 0) {
              const WithGil gil;
              delete held;
            }
          }};
}

PythonError::PythonError() {
  PyObject *type = nullptr, *value = nullptr, *traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback != nullptr) {
    PyException_SetTraceback(value, traceback);
  }
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  exception_ = share(value != nullptr ? Object::own(value) : Object());
}

void PythonError::restore() const {
  PyObject* value = exception_->get();
  PyErr_Restore(PyObject_Type(value), Py_NewRef(value),
                PyException_GetTraceback(value));
}

void unsupported(std::string_view what) {
  raise(PyExc_NotImplementedError, "Tandem does not support ", what);
}

void set_python_error() noexcept {
  const auto set = [](PyObject* type, const std::exception& error) {
    PyErr_Format(type, "%s", in_python_terms(error.what()).c_str());
  };
  try {
    throw;
  } catch (const PythonError& error) {
    error.restore();
  } catch (const IndexError& error) {
    set(PyExc_IndexError, error);
  } catch (const DataError& error) {
    set(data_error, error);
  } catch (const OutOfMemoryError& error) {
    set(out_of_memory_error, error);
  } catch (const FileError& error) {
    set(PyExc_OSError, error);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    set(PyExc_RuntimeError, error);
  }
}

void add_exception_types(const Object& module) {
  // PyTorch raises any of these three for a value out of range, depending on
  // the op. In a compiled call the error may surface far from that op.
  const Object bases = Object::own(
      PyTuple_Pack(3, PyExc_IndexError, PyExc_RuntimeError, PyExc_ValueError));
  data_error = PyErr_NewException("tandem.DataError", bases.get(), nullptr);
  out_of_memory_error = PyErr_NewException("tandem.OutOfMemoryError",
                                           PyExc_RuntimeError, nullptr);
  module.set_attr("DataError", Object::own(Py_XNewRef(data_error)));
  module.set_attr("OutOfMemoryError",
                  Object::own(Py_XNewRef(out_of_memory_error)));
}

WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    wait_for_exit();
  }
}

WithGil::WithGil() {
  try {
    state_ = PyGILState_Ensure();
  } catch (...) {
    wait_for_exit();
  }
}

}  // namespace tandem::python
