#include "python/bindings/convert.h"

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "autograd/grad_mode.h"

namespace tandem::python {
namespace {

// From tandem._types.
struct Types {
  Object size, device, cpu, extrema;
  std::vector<Object> dtypes;  // In the order of DType.
};

Types& types() {
  static absl::NoDestructor<Types> all;
  return *all;
}

// Of a tensor, or a NumPy scalar or 0-d array, that stands for a number.
std::optional<Scalar> item_of(PyObject* given) {
  if (const Tensor* tensor = tensor_in(given)) {
    // A number would lose the gradient.
    if (!reads_tensors || tensor->numel() != 1 ||
        (tensor->requires_grad() && is_grad_enabled())) {
      return std::nullopt;
    }
  } else if (PyObject_CheckBuffer(given) == 0 ||
             PyObject_HasAttrString(given, "ndim") == 0 ||
             Object::borrow(given).attr("ndim").str() != "0") {
    return std::nullopt;
  }
  const Object item = call(Object::borrow(given).attr("item"));
  return PyLong_Check(item.get()) || PyFloat_Check(item.get())
             ? Python<Scalar>::from(item.get())
             : std::nullopt;
}

std::optional<Shape> integers_of(PyObject* given) {
  const std::optional<Object> items = items_of(given);
  if (!items) {
    return std::nullopt;
  }
  Shape shape;
  for (Py_ssize_t i = 0; i < Py_SIZE(items->get()); ++i) {
    const auto size = Python<int64_t>::from(PyTuple_GetItem(items->get(), i));
    if (!size) {
      return std::nullopt;
    }
    shape.push_back(*size);
  }
  return shape;
}

}  // namespace

void set_types_module(const Object& module) {
  types() = {module.attr("Size"), module.attr("device"), module.attr("CPU"),
             module.attr("Extrema")};
  for (const internal::DTypeTraits& type : internal::kDTypes) {
    types().dtypes.push_back(Object::own(
        PyMapping_GetItemString(module.attr("DTYPES").get(), type.name)));
  }
}

std::string wrapped(const char* before, const std::string& hint,
                    const char* after) {
  return before + hint + after;
}

std::optional<Object> items_of(PyObject* given) {
  if (PyTuple_Check(given)) {
    return Object::borrow(given);
  }
  return PyList_Check(given) ? std::optional(Object::own(PyList_AsTuple(given)))
                             : std::nullopt;
}

std::optional<Object> Python<Object>::from(PyObject* given) {
  return Object::borrow(given);
}
Object Python<Object>::to(const Object& value) { return value; }

std::optional<Scalar> Python<Scalar>::from(PyObject* given) {
  if (PyFloat_CheckExact(given)) {
    return PyFloat_AsDouble(given);
  }
  if (PyBool_Check(given)) {
    return given == Py_True;
  }
  if (PyLong_Check(given)) {
    const int64_t value = PyLong_AsLongLong(given);
    return value == -1 && PyErr_Occurred() != nullptr ? throw PythonError()
                                                      : value;
  }
  return PyFloat_Check(given) ? PyFloat_AsDouble(given) : item_of(given);
}
Object Python<Scalar>::to(const Scalar& value) {
  return value.dtype() == DType::kBool    ? to_python(value.to<bool>())
         : value.dtype() == DType::kInt64 ? to_python(value.to<int64_t>())
                                          : to_python(value.to<double>());
}

std::optional<int64_t> Python<int64_t>::from(PyObject* given) {
  const std::optional<Scalar> value = Python<Scalar>::from(given);
  return value && (value->dtype() == DType::kInt64 || PyBool_Check(given))
             ? std::optional(value->to<int64_t>())
             : std::nullopt;
}
Object Python<int64_t>::to(const int64_t& value) {
  return Object::own(PyLong_FromLongLong(value));
}

std::optional<bool> Python<bool>::from(PyObject* given) {
  const std::optional<Scalar> value = Python<Scalar>::from(given);
  return value && value->dtype() != DType::kFloat64
             ? std::optional(value->to<bool>())
             : std::nullopt;
}
Object Python<bool>::to(const bool& value) {
  return Object::borrow(value ? Py_True : Py_False);
}

std::optional<double> Python<double>::from(PyObject* given) {
  const std::optional<Scalar> value = Python<Scalar>::from(given);
  return value ? std::optional(value->to<double>()) : std::nullopt;
}
Object Python<double>::to(const double& value) {
  return Object::own(PyFloat_FromDouble(value));
}

std::optional<std::string> Python<std::string>::from(PyObject* given) {
  return PyUnicode_Check(given) ? std::optional(Object::borrow(given).str())
                                : std::nullopt;
}
Object Python<std::string>::to(const std::string& value) {
  return Object::own(
      PyUnicode_DecodeUTF8(value.data(), std::ssize(value), "replace"));
}

std::optional<Tensor> Python<Tensor>::from(PyObject* given) {
  const Tensor* tensor = tensor_in(given);
  return tensor != nullptr ? std::optional(*tensor) : std::nullopt;
}
Object Python<Tensor>::to(const Tensor& value) { return object_for(value); }

std::optional<Optional> Python<Optional>::from(PyObject* given) {
  if (const Tensor* tensor = tensor_in(given)) {
    return *tensor;
  }
  return given == Py_None ? std::optional(Optional()) : std::nullopt;
}
Object Python<Optional>::to(const Optional& value) { return object_for(value); }

std::optional<TensorOrScalar> Python<TensorOrScalar>::from(PyObject* given) {
  if (const Tensor* tensor = tensor_in(given)) {
    return *tensor;
  }
  return Python<Scalar>::from(given);
}

std::optional<Shape> Python<Shape>::from(PyObject* given) {
  return integers_of(given);
}
Object Python<Shape>::to(const Shape& value) {
  return call(types().size, std::vector<int64_t>(value.begin(), value.end()));
}

std::optional<Dims> Python<Dims>::from(PyObject* given) {
  if (given == Py_None || PyBool_Check(given)) {  // As in x.std(False).
    return given == Py_None ? std::optional(Dims()) : std::nullopt;
  }
  const std::optional<int64_t> dim = Python<int64_t>::from(given);
  return dim ? Shape{*dim} : integers_of(given);
}

std::optional<Size2d> Python<Size2d>::from(PyObject* given) {
  const std::optional<Dims> sizes = Python<Dims>::from(given);
  return sizes && (sizes->size() == 1 || sizes->size() == 2)
             ? std::optional(Size2d((*sizes)[0], (*sizes)[sizes->size() - 1]))
             : std::nullopt;
}

std::optional<DType> Python<DType>::from(PyObject* given) {
  const std::vector<Object>& all = types().dtypes;
  if (const auto at = std::ranges::find(all, given, &Object::get);
      at != all.end()) {
    return static_cast<DType>(at - all.begin());
  }
  if (!all.empty() && Py_TYPE(given) == Py_TYPE(all[0].get())) {
    unsupported(Object::borrow(given).str());
  }
  for (const auto& [type, dtype] : {std::pair(&PyFloat_Type, DType::kFloat64),
                                    std::pair(&PyLong_Type, DType::kInt64),
                                    std::pair(&PyBool_Type, DType::kBool)}) {
    if (given == reinterpret_cast<PyObject*>(type)) {
      return dtype;
    }
  }
  return std::nullopt;
}
Object Python<DType>::to(const DType& value) {
  return types().dtypes.at(static_cast<size_t>(value));
}

std::optional<Device> Python<Device>::from(PyObject* given) {
  if (given == types().cpu.get() ||
      (PyUnicode_Check(given) &&
       PyUnicode_CompareWithASCIIString(given, "cpu") == 0)) {
    return Device::cpu();
  }
  const bool is_name = PyUnicode_Check(given) || PyLong_CheckExact(given);
  if (!is_name && Py_TYPE(given) != Py_TYPE(types().cpu.get())) {
    return std::nullopt;
  }
  const Object device = is_name ? call(types().device, Object::borrow(given))
                                : Object::borrow(given);
  return internal::device_with_code(call<int64_t>(device.attr("_code")));
}
Object Python<Device>::to(const Device& value) {
  return value.is_cpu()    ? types().cpu
         : value.is_meta() ? call(types().device, std::string("meta"))
                           : call(types().device, int64_t{value.index()});
}

std::optional<GeneratorRef> Python<GeneratorRef>::from(PyObject* given) {
  if (given == Py_None) {
    return GeneratorRef();
  }
  if (PyObject_HasAttrString(given, "_generator") == 0) {
    return std::nullopt;
  }
  const auto own = expect<std::optional<Boxed<Generator>>>(
      "generator", Object::borrow(given).attr("_generator").get());
  return own ? GeneratorRef(**own) : GeneratorRef();
}

Object Python<Extrema>::to(const Extrema& value) {
  return call(types().extrema, value.values, value.indices);
}

std::optional<LikeOptions> Python<LikeOptions>::from(PyObject* given) {
  LikeOptions options;
  PyObject *key = nullptr, *value = nullptr;
  for (Py_ssize_t at = 0;
       given != Py_None && PyDict_Next(given, &at, &key, &value) != 0;) {
    const std::string name = Object::borrow(key).str();
    if (name == "dtype") {
      options.dtype = expect<std::optional<DType>>(name, value);
    } else if (name == "device") {
      options.device = expect<std::optional<Device>>(name, value);
    } else if (name == "requires_grad") {
      options.requires_grad = expect<bool>(name, value);
    } else if (name == "generator") {
      options.generator = expect<GeneratorRef>(name, value);
    } else if (name == "memory_format") {
      options.memory_format = Object::borrow(value);
    } else if (name == "layout") {
      const std::string layout = Object::borrow(value).str();
      if (value != Py_None && layout != "torch.strided") {
        unsupported("the layout " + layout);
      }
    } else if (name != "pin_memory") {
      raise(PyExc_TypeError, "Tandem's factories have no keyword '", name, "'");
    }
  }
  return options;
}

std::optional<TensorOptions> Python<TensorOptions>::from(PyObject* given) {
  LikeOptions options = expect<LikeOptions>("options", given);
  if (const Object& format = options.memory_format;
      !format.is_none() && format.str() != "torch.contiguous_format") {
    unsupported("a new tensor in " + format.str() + "; call contiguous()");
  }
  options.device = options.device ? options.device : default_device;
  return options;
}

}  // namespace tandem::python
