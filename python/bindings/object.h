// Python objects, exceptions and the GIL, as C++ sees them. The bindings use
// only CPython's stable ABI, so one build serves every version from 3.11 on.
#pragma once

#define Py_LIMITED_API 0x030B0000  // NOLINT(readability-identifier-naming)
#include <python3.11/Python.h>

#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "tensor/fail.h"

namespace tandem::python {

using internal::concat;

// An owned reference. It may be copied and dropped only under the GIL.
class Object {
 public:
  Object() : Object(borrow(Py_None)) {}
  Object(const Object& other) : pointer_(Py_NewRef(other.pointer_)) {}
  Object(Object&& other) noexcept : pointer_(other.release()) {}
  Object& operator=(Object other) noexcept {
    std::swap(pointer_, other.pointer_);
    return *this;
  }
  ~Object() { Py_XDECREF(pointer_); }

  // Takes the new reference that a function of the C API returned, or throws
  // the error that it set.
  static Object own(PyObject* result);
  static Object borrow(PyObject* object) { return Object(Py_NewRef(object)); }

  PyObject* get() const { return pointer_; }
  PyObject* release() { return std::exchange(pointer_, nullptr); }
  bool is_none() const { return pointer_ == Py_None; }
  Object attr(const char* name) const;
  void set_attr(const char* name, const Object& value) const;
  std::string str() const;
  std::string type_name() const;

 private:
  explicit Object(PyObject* pointer) : pointer_(pointer) {}

  PyObject* pointer_;
};

// A reference for the library to hold: any thread may drop it, GIL or not.
using SharedObject = std::shared_ptr<const Object>;
SharedObject share(Object object);

// A Python exception on its way through C++.
class PythonError : public std::exception {
 public:
  PythonError();  // Takes over the one that is set.
  const char* what() const noexcept override { return "a Python exception"; }
  void restore() const;
  const Object& exception() const { return *exception_; }

 private:
  SharedObject exception_;
};

template <class... Parts>
[[noreturn]] void raise(PyObject* type, const Parts&... parts) {
  PyErr_Format(type, "%s", concat(parts...).c_str());
  throw PythonError();
}

[[noreturn]] void unsupported(std::string_view what);

// For a function of the C API that fails with a negative number.
template <class Status>
Status check(Status status) {
  return status < 0 ? throw PythonError() : status;
}

// In a catch block: sets the Python exception for the one being handled.
void set_python_error() noexcept;
void add_exception_types(const Object& module);

// Lets other Python threads run for a scope.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

// For code that the library calls back, whether or not the GIL is held.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = PyGILState_LOCKED;
};

}  // namespace tandem::python
