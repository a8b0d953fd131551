// Between Python's values and C++'s. For each type X, `Python<X>` has
//   from(object)  its value, or nothing if the object is of another kind;
//   to(value)     the object for a value;
//   hint()        how a type stub spells it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <typeinfo>
#include <vector>

#include "python/bindings/tensor_object.h"

namespace tandem::python {

template <class X>
struct Python;

template <class X>
Object to_python(const X& value) {
  return Python<X>::to(value);
}

// As from(), but any other kind of object is a TypeError about `subject`.
template <class X>
X expect(std::string_view subject, PyObject* object) {
  std::optional<X> value = Python<X>::from(object);
  if (!value) {
    raise(PyExc_TypeError, subject, " must be ", Python<X>::hint(), ", not ",
          Object::borrow(object).type_name());
  }
  return *std::move(value);
}

// Whether a tensor of one element may stand for a number. It may only once no
// overload takes it as a tensor, since reading it breaks a compiled graph.
inline constinit thread_local bool reads_tensors = false;

// A tensor, or None.
struct Optional : Tensor {
  Optional() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  Optional(Tensor tensor) : Tensor(std::move(tensor)) {}
};

// The `**options` of a factory. Unlike TensorOptions, they leave the device to
// the tensor that the result is to be like.
struct LikeOptions : TensorOptions {
  Object memory_format;
};

// Gives a type the three functions, which convert.cc defines.
#define TANDEM_CONVERTS(X, text)                   \
  template <>                                      \
  struct Python<X> {                               \
    static std::optional<X> from(PyObject* given); \
    static Object to(const X& value);              \
    static std::string hint() { return text; }     \
  }
TANDEM_CONVERTS(Object, "Any");
TANDEM_CONVERTS(bool, "builtins.bool");
TANDEM_CONVERTS(int64_t, "builtins.int");
TANDEM_CONVERTS(double, "builtins.float");
TANDEM_CONVERTS(Scalar, "builtins.float");
TANDEM_CONVERTS(std::string, "str");
TANDEM_CONVERTS(Tensor, "Tensor");
TANDEM_CONVERTS(Optional, "Tensor | None");
TANDEM_CONVERTS(TensorOrScalar, "Tensor | builtins.float");
TANDEM_CONVERTS(Shape, "Sequence[builtins.int]");
TANDEM_CONVERTS(Dims, "builtins.int | Sequence[builtins.int] | None");
TANDEM_CONVERTS(Size2d, "builtins.int | Sequence[builtins.int]");
TANDEM_CONVERTS(DType, "_types.dtype");
TANDEM_CONVERTS(Device, "_types.device | str | builtins.int");
TANDEM_CONVERTS(GeneratorRef, "Generator | None");
TANDEM_CONVERTS(Extrema, "_types.Extrema");
TANDEM_CONVERTS(TensorOptions, "Any");
TANDEM_CONVERTS(LikeOptions, "Any");
#undef TANDEM_CONVERTS

// A tensor that the caller's object keeps alive, which spares a copy.
using Borrowed = std::reference_wrapper<const Tensor>;
template <>
struct Python<Borrowed> : Python<Tensor> {
  static std::optional<Borrowed> from(PyObject* given) {
    const Tensor* tensor = tensor_in(given);
    return tensor != nullptr ? std::optional<Borrowed>(*tensor) : std::nullopt;
  }
};

// Names the module tandem._types, whose classes the conversions make.
void set_types_module(const Object& module);
inline std::optional<Device> default_device;

// The items of a list or a tuple, in a tuple that nothing can change meanwhile.
std::optional<Object> items_of(PyObject* given);

std::string wrapped(const char* before, const std::string& hint,
                    const char* after);

template <class X>
struct Python<std::optional<X>> {
  static std::optional<std::optional<X>> from(PyObject* given) {
    std::optional<X> value =
        given == Py_None ? std::nullopt : Python<X>::from(given);
    return value || given == Py_None ? std::optional<std::optional<X>>(
                                           std::in_place, std::move(value))
                                     : std::nullopt;
  }
  static Object to(const std::optional<X>& value) {
    return value ? to_python(*value) : Object();
  }
  static std::string hint() {
    return wrapped("", Python<X>::hint(), " | None");
  }
};

// As a result it is a tuple, as PyTorch's lists of tensors are.
template <class X>
struct Python<std::vector<X>> {
  static std::optional<std::vector<X>> from(PyObject* given) {
    const std::optional<Object> items = items_of(given);
    if (!items) {
      return std::nullopt;
    }
    std::vector<X> values;
    values.reserve(Py_SIZE(items->get()));
    for (Py_ssize_t i = 0; i < Py_SIZE(items->get()); ++i) {
      auto value = Python<X>::from(PyTuple_GetItem(items->get(), i));
      if (!value) {
        return std::nullopt;
      }
      values.push_back(*std::move(value));
    }
    return values;
  }
  static Object to(const std::vector<X>& values) {
    Object tuple = Object::own(PyTuple_New(std::ssize(values)));
    for (Py_ssize_t i = 0; i < std::ssize(values); ++i) {
      PyTuple_SetItem(tuple.get(), i, to_python<X>(values[i]).release());
    }
    return tuple;
  }
  static std::string hint() {
    return wrapped("Sequence[", Python<X>::hint(), "]");
  }
};

template <class... X>
struct Python<std::tuple<X...>> {
  // Converts each of `given`, and stops at the first that does not fit.
  static std::optional<std::tuple<X...>> from_each(PyObject* const* given) {
    std::tuple<std::optional<X>...> values;
    return std::apply(
        [&](auto&... each) {
          return ((each = Python<X>::from(*given++)).has_value() && ...)
                     ? std::optional(std::tuple<X...>(*std::move(each)...))
                     : std::nullopt;
        },
        values);
  }
  static std::optional<std::tuple<X...>> from(PyObject* given) {
    const std::optional<Object> items = items_of(given);
    if (!items || Py_SIZE(items->get()) != sizeof...(X)) {
      return std::nullopt;
    }
    Py_ssize_t i = 0;
    PyObject* each[]{((void)sizeof(X), PyTuple_GetItem(items->get(), i++))...};
    return from_each(each);
  }
  static Object to(const std::tuple<X...>& values) {
    return std::apply(
        [](const X&... each) {
          return Object::own(
              PyTuple_Pack(sizeof...(X), to_python(each).get()...));
        },
        values);
  }
  static std::string hint() {
    return concat("tuple[", wrapped("", Python<X>::hint(), ", ")..., "]");
  }
};

template <class X, class Y>
struct Python<std::pair<X, Y>> : Python<std::tuple<X, Y>> {
  static std::optional<std::pair<X, Y>> from(PyObject* given) {
    const auto both = Python<std::tuple<X, Y>>::from(given);
    return both ? std::optional(std::make_from_tuple<std::pair<X, Y>>(*both))
                : std::nullopt;
  }
};

// Calls a Python function. The GIL must be held.
template <class R = Object, class... A>
R call(const Object& function, const A&... arguments) {
  const Object result = Object::own(PyObject_CallFunctionObjArgs(
      function.get(), to_python(arguments).get()..., nullptr));
  if constexpr (!std::is_void_v<R>) {
    return expect<R>("the function's result", result.get());
  }
}

template <class R, class... A>
struct Python<std::function<R(A...)>> {
  static std::optional<std::function<R(A...)>> from(PyObject* given) {
    if (PyCallable_Check(given) == 0) {
      return std::nullopt;
    }
    return [function = share(Object::borrow(given))](const A&... arguments) {
      const WithGil gil;
      return call<R>(*function, arguments...);
    };
  }
  static std::string hint() { return "Callable[..., Any]"; }
};

// A C++ object that Python keeps for later calls, in a capsule.
template <class X>
struct Boxed : std::shared_ptr<X> {};

template <class X, class... A>
Boxed<X> box(A&&... arguments) {
  return {std::make_shared<X>(std::forward<A>(arguments)...)};
}

template <class X>
struct Python<Boxed<X>> {
  static Boxed<X>* inside(PyObject* capsule) {
    return static_cast<Boxed<X>*>(
        PyCapsule_GetPointer(capsule, typeid(X).name()));
  }
  static std::optional<Boxed<X>> from(PyObject* given) {
    return PyCapsule_IsValid(given, typeid(X).name()) != 0
               ? std::optional(*inside(given))
               : std::nullopt;
  }
  static Object to(const Boxed<X>& value) {
    return Object::own(
        PyCapsule_New(new Boxed<X>(value), typeid(X).name(),
                      [](PyObject* capsule) { delete inside(capsule); }));
  }
  static std::string hint() { return "Any"; }
};

// The value that a string names: choice<Mode>("mode", text, {{"a", kA}, ...}).
template <class E>
E choice(const char* keyword, const std::string& text,
         std::initializer_list<std::pair<const char*, E>> choices) {
  std::string known;
  for (const auto& [name, value] : choices) {
    if (text == name) {
      return value;
    }
    known += concat(known.empty() ? "'" : ", '", name, "'");
  }
  raise(PyExc_ValueError, "Tandem does not support ", keyword, "='", text,
        "'; it has ", known);
}

}  // namespace tandem::python
