// What a tensor is, and the memory behind it.
#include "autograd/grad_mode.h"
#include "autograd/tape/tracking.h"
#include "python/bindings/table.h"
#include "tensor/core/mirror.h"
#include "tensor/core/shown_layout.h"
#include "tensor/ops/ops.h"

namespace tandem::python {
namespace {

using internal::Array, internal::array_of, internal::wrap;

int64_t key_of(const Array& array) {
  return reinterpret_cast<int64_t>(array.storage().get());
}

std::vector<int64_t> strides_of(T x) {
  const Shape strides = x.strides();
  return {strides.begin(), strides.end()};
}

// Where the tensor lies in its memory, as PyTorch would have it.
internal::Placement placement(const Array& array) {
  return array.storage()->shown.differs()
             ? shown_placement(array)
             : internal::Placement{array.layout(), array.offset()};
}

// For files: a key for the memory, all of it as a vector, strides and offset.
std::tuple<int64_t, Tensor, std::vector<int64_t>, int64_t> storage_of(T x) {
  const Array& array = array_of(x);
  const internal::ShownOrder& shown = array.storage()->shown;
  const Array all = shown.differs()
                        ? copy(Array(array.storage(), shown.held, 0),
                               shown.layout(), array.dtype())
                        : array;
  all.storage()->shown = shown.differs() ? internal::ShownOrder() : shown;
  const auto [layout, offset] = placement(array);
  return {key_of(array),
          wrap(Array::whole(all.storage())),
          {layout.strides.begin(), layout.strides.end()},
          offset};
}

// For deepcopy: `x` on a copy of its memory, which is that of `twin` if given.
Tensor on_copied_memory(T x, const Optional& twin) {
  const Array& array = array_of(x);
  const Array whole = Array::whole(array.storage());
  const Array all = twin.defined() ? array_of(twin)
                                   : copy(whole, whole.layout(), whole.dtype());
  if (all.storage()->size != whole.numel()) {
    internal::fail("deepcopy: a tensor has changed while it was being copied");
  }
  all.storage()->shown = array.storage()->shown;
  return wrap(Array(all.storage(), array.interned_layout(), array.offset()));
}

Object bytes_of(T x) {
  Object bytes = Object::own(PyBytes_FromStringAndSize(
      nullptr, static_cast<int64_t>(internal::readable_count(x)) *
                   internal::size_of(x.dtype())));
  download(array_of(x), x.dtype(), PyBytes_AsString(bytes.get()), "saving");
  return bytes;
}

void set_data(T x, T data) {
  if (x.requires_grad() && !internal::is_floating(data.dtype())) {
    internal::fail("data: a tensor that requires grad cannot become ",
                   data.dtype());
  }
  if (!x.is_leaf() && (x.shape() != data.shape() || x.dtype() != data.dtype() ||
                       x.device() != data.device())) {
    internal::fail(
        "data: a tensor with a history must keep its shape, type and device; "
        "detach() it");
  }
  internal::replace_data(x, data);
}

// For squeeze_() and its kin: `x` takes the shape and history of its own view.
Tensor become(T x, T view) {
  if (x.is_leaf() && x.requires_grad()) {
    if (is_grad_enabled()) {
      internal::fail(
          "cannot reshape a leaf that requires grad in place; do it under "
          "no_grad()");
    }
    internal::replace_data(x, view);
    return x;
  }
  if (!x.is_leaf() && retains_grad(internal::impl(x)) && view.requires_grad()) {
    view.retain_grad();
  }
  rebind(x, view);
  return view;
}

const Rows kProperties(kProperty, [](Table& t) {
  t("shape(self)", &Tensor::shape);
  t("ndim(self)", &Tensor::dim);
  t("dtype(self)", &Tensor::dtype);
  t("device(self)", &Tensor::device);
  t("is_cuda(self)", [](T x) { return x.device().is_cuda(); });
  t("is_cpu(self)", [](T x) { return x.device().is_cpu(); });
  t("is_meta(self)", [](T x) { return x.device().is_meta(); });
  t("_version(self)",
    [](T x) { return array_of(x).storage()->checked_version(); });
  t("data(self)", [](T x) {
    const Tensor data = x.detach();
    internal::impl(data).is_data = true;
    return data;
  });
  t("data(self, data)", set_data);
});

const Rows kSizes(kMethod, [](Table& t) {
  t("size(self, dim)", &Tensor::size);
  t("size(self, dim=None)",
    [](T x, const std::optional<int64_t>&) { return x.shape(); });
  t("stride(self)", strides_of);
  t("stride(self, dim)", [](T x, int64_t dim) {
    return x.strides()[internal::wrap_dim("stride", dim, x.shape())];
  });
  t("storage_offset(self)", [](T x) { return placement(array_of(x)).offset; });
  t("dim(self)", &Tensor::dim);
  t("ndimension(self)", &Tensor::dim);
  t("nelement(self)", &Tensor::numel);
  t("__len__(self)", [](T x) {
    if (x.dim() == 0) {
      raise(PyExc_TypeError, "a 0-d tensor has no len()");
    }
    return x.size(0);
  });
  t("_storage(self)", storage_of);
  t("_storage_size(self)", [](T x) { return array_of(x).storage()->size; });
  t("_storage_key(self)", [](T x) { return key_of(array_of(x)); });
  t("_on_copied_memory(self, twin)", on_copied_memory);
  t("_bytes(self)", bytes_of);
  t("_become(self, view)", become);
});

const Rows kQueries(kBoth, [](Table& t) {
  t("numel(input)", &Tensor::numel);
  t("is_floating_point(input)",
    [](T x) { return internal::is_floating(x.dtype()); });
  t("is_complex(input)", [](T) { return false; });
});

const Rows kSubclasses(kPrivate, [](Table& t) {
  t("_make_subclass(cls, data, requires_grad=False)",
    [](const Object& type, T data, bool requires_grad) {
      return object_for(data.detach().requires_grad_(requires_grad), type);
    });
  t("_limits(dtype)", [](DType dtype) {
    const internal::DTypeTraits& type = internal::traits(dtype);
    return std::tuple(int64_t{type.digits}, type.lowest, type.largest);
  });
});

const Rows kPromotion(kFunction, [](Table& t) {
  t("promote_types(type1, type2)", internal::promote);
});

}  // namespace
}  // namespace tandem::python
