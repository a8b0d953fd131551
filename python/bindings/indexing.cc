// x[...], and the ops that pick or place elements by index.
#include "autograd/factories.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "autograd/tensor_index.h"
#include "python/bindings/host_data.h"
#include "python/bindings/table.h"

namespace tandem::python {
namespace {

TensorIndex one_index(const Object& index) {
  PyObject* given = index.get();
  if (PyLong_CheckExact(given)) {
    return expect<int64_t>("an index", given);
  }
  if (PySlice_Check(given)) {
    Py_ssize_t start = 0, stop = 0, step = 0;
    check(PySlice_Unpack(given, &start, &stop, &step));
    if (step < 0) {
      raise(PyExc_ValueError, "a slice's step must be positive, not ", step,
            "; see flip()");
    }
    return Slice(start, stop, step);
  }
  if (given == Py_None || given == Py_Ellipsis) {
    return given == Py_None ? TensorIndex(kNewAxis) : kEllipsis;
  }
  const Tensor* own = tensor_in(given);
  Tensor positions = own != nullptr ? *own : tensor_from(index);
  const DType dtype = positions.dtype();
  if (own == nullptr && positions.numel() == 0 && dtype != DType::kBool) {
    return positions.to(DType::kInt64);
  }
  // A 0-d integer gives a view, as a number does.
  const bool is_mask =
      dtype == DType::kBool || (dtype == DType::kUInt8 && own != nullptr);
  if (positions.dim() == 0 && !is_floating(dtype) && !is_mask) {
    return positions.item<int64_t>();
  }
  return positions;
}

// PyTorch takes a short list that holds more than numbers for a tuple.
bool stands_for_tuple(PyObject* index) {
  for (Py_ssize_t i = 0;
       PyList_Check(index) && PyList_Size(index) < 32 && i < PyList_Size(index);
       ++i) {
    PyObject* item = PyList_GetItem(index, i);
    if (PySequence_Check(item) != 0 || PySlice_Check(item) || item == Py_None ||
        item == Py_Ellipsis) {
      return true;
    }
  }
  return PyTuple_Check(index);
}

std::vector<TensorIndex> indices_of(const Object& index) {
  if (!stands_for_tuple(index.get())) {
    return {one_index(index)};
  }
  std::vector<TensorIndex> indices;
  std::ranges::transform(expect<std::vector<Object>>("an index", index.get()),
                         std::back_inserter(indices), one_index);
  return indices;
}

void set_item(T x, const Object& index, const Object& value) {
  const auto known = Python<TensorOrScalar>::from(value.get());
  x.index_put_(indices_of(index),
               known ? *known : tensor_from(value, {x.dtype(), x.device()}));
}

Tensor fill_from(T x, T mask, T value) {
  if (value.dim() != 0) {
    internal::fail("masked_fill: the value must be 0-d, not ", value.shape());
  }
  return where(mask, value.to(x), x);
}

Tensors nonzero_columns(T x) {
  return (x.dim() == 0 ? x.unsqueeze(0) : x).nonzero().unbind(1);
}

const Rows kSubscripts(kMethod, [](Table& t) {
  t("__getitem__(self, index)",
    [](T x, const Object& index) { return x.index(indices_of(index)); });
  t("__setitem__(self, index, value)", set_item);
  t("where(self, condition, other)",
    [](T x, T condition, const TensorOrScalar& y) {
      return where(condition, x, y);
    });
});

const Rows kPicks(kBoth, [](Table& t) {
  t("gather(input, dim, index)", &Tensor::gather);
  t("index_select(input, dim, index)", &Tensor::index_select);
  for (const std::string source : {"src)", "value)"}) {
    t("scatter(input, dim, index, " + source, &Tensor::scatter);
    t("scatter_(input, dim, index, " + source, &Tensor::scatter_);
  }
  t("scatter_add(input, dim, index, src)", &Tensor::scatter_add);
  t("scatter_add_(input, dim, index, src)", &Tensor::scatter_add_);
  t("index_add(input, dim, index, source, *, alpha=None)",
    [](T x, int64_t dim, T index, T source, std::optional<Scalar> alpha) {
      return x.index_add(dim, index, source, {alpha});
    });
  t("index_add_(input, dim, index, source, *, alpha=None)",
    [](T x, int64_t dim, T index, T source, std::optional<Scalar> alpha) {
      return x.index_add_(dim, index, source, {alpha});
    });
  t("masked_fill(input, mask, value)", &Tensor::masked_fill);
  t("masked_fill_(input, mask, value)", &Tensor::masked_fill_);
  t.with_in_place("masked_fill(input, mask, value)", fill_from);
  t("masked_select(input, mask)", &Tensor::masked_select);
  t("argwhere(input)", &Tensor::nonzero);
  t("nonzero(input, *, as_tuple=False)", [](T x, bool as_tuple) {
    return as_tuple ? to_python(nonzero_columns(x)) : to_python(x.nonzero());
  });
});

const Rows kWhere(kFunction, [](Table& t) {
  t("where(condition, input, other)", where);
  t("where(condition)", nonzero_columns);
});

}  // namespace
}  // namespace tandem::python
