// Between tensors and Python's numbers and nested lists.
#include <cmath>

#include "autograd/factories.h"
#include "python/bindings/host_data.h"
#include "python/bindings/table.h"
#include "tensor/runtime/recorder.h"

namespace tandem::python {
namespace {

using internal::is_floating;

// Reads nested sequences in row-major order, and infers a shape and a type.
class ListReader {
 public:
  explicit ListReader(std::optional<DType> wanted) : wanted_(wanted) {}

  void read(const Object& item, size_t depth) {
    PyObject* given = item.get();
    if (PyFloat_CheckExact(given) || PyLong_Check(given)) {
      const auto number = expect<Scalar>("an element", given);
      end_at(depth, is_floating(number.dtype()) ? get_default_dtype()
                                                : number.dtype());
      check_holds(number);
      reals_.push_back(number.to<double>());
      integers_.push_back(number.to<int64_t>());
    } else if (const Tensor* tensor = tensor_in(given)) {
      // As in PyTorch, a tensor of one element stands for a number.
      read_tensor(tensor->numel() == 1 ? tensor->view({}) : *tensor, depth);
    } else if (!items_of(given) &&
               PyObject_HasAttrString(given, "__array__") != 0) {
      read_tensor(tensor_for(call(item.attr("__array__")), wanted_), depth);
    } else if (PySequence_Check(given) != 0 && !PyUnicode_Check(given)) {
      const Object items = Object::own(PySequence_Tuple(given));
      expect_size(depth, Py_SIZE(items.get()));
      for (Py_ssize_t i = 0; i < Py_SIZE(items.get()); ++i) {
        read(Object::borrow(PyTuple_GetItem(items.get(), i)), depth + 1);
      }
    } else {
      raise(PyExc_TypeError, "tensor: an element must be a number, not ",
            item.type_name());
    }
  }

  Tensor finish(TensorOptions options) const {
    const DType found = dtype_.value_or(get_default_dtype());
    options.dtype = options.dtype.value_or(found);
    return is_floating(found) && (is_floating(*options.dtype) ||
                                  options.dtype == DType::kBool)
               ? tensor(reals_, shape_, options)
               : tensor(integers_, shape_, options);
  }

 private:
  void read_tensor(T x, size_t depth) {
    for (const int64_t size : x.shape()) {
      expect_size(depth++, size);
    }
    end_at(depth, x.dtype());
    std::ranges::copy(x.to_vector<double>(), std::back_inserter(reals_));
    std::ranges::copy(x.to_vector<int64_t>(), std::back_inserter(integers_));
  }

  void check_holds(Scalar number) const {
    const internal::DTypeTraits& type =
        internal::traits(wanted_.value_or(DType::kBool));
    // PyTorch lets a negative number wrap into uint8.
    const double value = std::trunc(number.to<double>());
    if (type.category == internal::Category::kInteger &&
        !(value <= type.largest &&
          value >= std::min(type.lowest, -type.largest))) {
      internal::fail("tensor: ", type.name, " cannot hold ", value);
    }
  }

  void expect_size(size_t depth, int64_t size) {
    if (depth == shape_.size() && !dtype_) {
      shape_.push_back(size);
    } else if (depth >= shape_.size() || shape_[depth] != size) {
      raise(PyExc_ValueError, "tensor: the data began with shape ", shape_,
            ", but has a sequence of length ", size, " at dimension ", depth);
    }
  }

  void end_at(size_t depth, DType dtype) {
    if (depth != shape_.size()) {
      raise(PyExc_ValueError, "tensor: the data began with shape ", shape_,
            ", but has a number at dimension ", depth);
    }
    dtype_ = internal::promote(dtype_.value_or(dtype), dtype);
  }

  std::optional<DType> wanted_;
  Shape shape_;
  std::optional<DType> dtype_;
  std::vector<double> reals_;
  std::vector<int64_t> integers_;
};

template <class X>
Object nested(const std::vector<X>& values, const Shape& shape, size_t dim,
              size_t& next) {
  if (dim == shape.size()) {
    return to_python<X>(values[next++]);
  }
  Object list = Object::own(PyList_New(shape[dim]));
  for (int64_t i = 0; i < shape[dim]; ++i) {
    PyList_SetItem(list.get(), i,
                   nested(values, shape, dim + 1, next).release());
  }
  return list;
}

// Calls `f` with a zero of the C++ type for Python's bool, int or float.
Object in_python_type(T x, const auto& f) {
  return is_floating(x.dtype())      ? f(0.0)
         : x.dtype() == DType::kBool ? f(false)
                                     : f(int64_t{});
}

Object item(T x) {
  return in_python_type(x, [&]<class X>(X) { return to_python(x.item<X>()); });
}

const Rows kNumbers(kMethod, [](Table& t) {
  t("item(self)", item);
  t("tolist(self)", [](T x) {
    size_t next = 0;
    return in_python_type(x, [&]<class X>(X) {
      return nested(x.to_vector<X>(), x.shape(), 0, next);
    });
  });
  t("__float__(self)", &Tensor::item<double>);
  t("__int__(self)",
    [](T x) { return Object::own(PyNumber_Long(item(x).get())); });
  t("__bool__(self)", [](T x) {
    if (x.numel() != 1) {
      internal::fail("the truth of a tensor of shape ", x.shape(),
                     " is ambiguous; call any() or all()");
    }
    return x.item<bool>();
  });
  t("__index__(self)", [](T x) {
    if (is_floating(x.dtype()) || x.numel() != 1) {
      raise(PyExc_TypeError, "a ", x.dtype(), " ", x.shape(),
            " tensor is not an index");
    }
    return x.item<int64_t>();
  });
});

}  // namespace

bool is_array(const Object& object) {
  return PyObject_CheckBuffer(object.get()) != 0 &&
         PyObject_HasAttrString(object.get(), "dtype") != 0;
}

Tensor tensor_for(const Object& array, std::optional<DType> dtype) {
  const bool is_unsigned = dtype &&
                           array.attr("dtype").attr("kind").str() == "u" &&
                           array.attr("itemsize").str() != "1";
  return tensor_over(
      is_unsigned ? call(array.attr("astype"), std::string("int64")) : array);
}

Tensor tensor_from(const Object& data, const TensorOptions& options) {
  const Tensor* given = tensor_in(data.get());
  if (given == nullptr && !is_array(data)) {
    ListReader reader(options.dtype);
    reader.read(data, 0);
    return reader.finish(options);
  }
  const Tensor source =
      given != nullptr ? given->detach() : tensor_for(data, options.dtype);
  // Values from the host are ready at once, so reading them breaks no graph.
  const internal::RecorderScope scope(
      given != nullptr ? internal::current_recorder() : nullptr);
  const Tensor converted = source.to(options.device.value_or(source.device()),
                                     options.dtype.value_or(source.dtype()));
  const Tensor copy = converted.is_same(source) ? source.clone() : converted;
  return options.requires_grad ? copy.requires_grad_() : copy;
}

}  // namespace tandem::python
