// Memory that is shared without a copy: with NumPy, DLPack or another process.
#include <dlpack/dlpack.h>

#include "absl/base/no_destructor.h"
#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/multiprocessing.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/io/dlpack.h"
#include "python/bindings/host_data.h"
#include "python/bindings/table.h"
#include "tensor/core/shared_memory.h"

namespace tandem::python {
namespace {

using internal::size_of;

// The letters of Python's `struct` module.
constexpr std::pair<const char*, DType> kFormats[] = {
    {"?", DType::kBool},   {"B", DType::kUInt8},   {"b", DType::kInt8},
    {"h", DType::kInt16},  {"i", DType::kInt32},   {"l", DType::kInt64},
    {"q", DType::kInt64},  {"e", DType::kFloat16}, {"f", DType::kFloat32},
    {"d", DType::kFloat64}};

DType dtype_of(const Py_buffer& view, const Object& array) {
  std::string_view format = view.format != nullptr ? view.format : "B";
  format.remove_prefix(format.find_first_of("@=<") == 0 ? 1 : 0);
  for (const auto& [letter, dtype] : kFormats) {
    if (format == letter && view.itemsize == size_of(dtype)) {
      return dtype;
    }
  }
  const bool is_numpy = PyObject_HasAttrString(array.get(), "dtype") != 0;
  raise(PyExc_TypeError, "Tandem has no type for an array of ",
        is_numpy ? array.attr("dtype").str() : std::string(format),
        "; convert it with astype()");
}

std::shared_ptr<Py_buffer> buffer_of(const Object& object, int flags) {
  auto view = std::make_unique<Py_buffer>();
  check(PyObject_GetBuffer(object.get(), view.get(), flags));
  return {view.release(), [](Py_buffer* held) {
            if (Py_IsInitialized() != 0) {
              const WithGil gil;
              PyBuffer_Release(held);
            }
            delete held;
          }};
}

bool is_writable(const Py_buffer& view, const void* first, DType dtype) {
  return view.readonly == 0 &&
         reinterpret_cast<uintptr_t>(first) % size_of(dtype) == 0;
}

Tensor frombuffer(const Object& object, DType dtype, int64_t count,
                  int64_t offset) {
  const std::shared_ptr<Py_buffer> view = buffer_of(object, PyBUF_SIMPLE);
  const int64_t left = offset < 0 ? -1 : view->len - offset;
  if (left < 0 || (count < 0 ? left % size_of(dtype) != 0
                             : count > left / size_of(dtype))) {
    raise(PyExc_ValueError, "frombuffer: ", view->len,
          " bytes do not hold count=", count, " elements of ", dtype,
          " from offset ", offset);
  }
  count = count < 0 ? left / size_of(dtype) : count;
  void* first = static_cast<char*>(view->buf) + offset;
  return is_writable(*view, first, dtype)
             ? internal::from_memory(first, dtype, {count}, view)
             : internal::from_host(first, count, dtype, {count}, {});
}

// What a NumPy array keeps alive. The memory is shared for as long as it does.
struct Export {
  PyObject head;
  DLManagedTensor* managed;
  const char* format;
  Py_ssize_t byte_strides[Shape::kMaxRank];
};

int show_export(PyObject* self, Py_buffer* view, int flags) {
  if ((flags & PyBUF_RECORDS_RO) != PyBUF_RECORDS_RO) {
    PyErr_SetString(PyExc_BufferError, "a tensor's buffer has strides");
    return -1;
  }
  Export& exported = *reinterpret_cast<Export*>(self);
  const DLTensor& tensor = exported.managed->dl_tensor;
  const Py_ssize_t size = tensor.dtype.bits / 8;
  *view = {tensor.data,
           Py_NewRef(self),
           size * internal::numel({tensor.shape, tensor.shape + tensor.ndim}),
           size,
           0,
           tensor.ndim,
           const_cast<char*>(exported.format),
           tensor.shape,
           exported.byte_strides};
  return 0;
}

void delete_export(PyObject* self) {
  DLManagedTensor* managed = reinterpret_cast<Export*>(self)->managed;
  if (managed != nullptr) {
    managed->deleter(managed);
  }
  Py_DECREF(Py_TYPE(self));  // to_numpy() holds another reference.
  PyObject_Free(self);
}

Object make_export_type() {
  PyType_Slot slots[] = {
      {Py_bf_getbuffer, reinterpret_cast<void*>(show_export)},
      {Py_tp_dealloc, reinterpret_cast<void*>(delete_export)},
      {}};
  PyType_Spec spec{"tandem._C.Export", sizeof(Export), 0,
                   Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  return Object::own(PyType_FromSpec(&spec));
}

Object to_numpy(T given, bool force) {
  const Tensor x = force ? given.detach().to(Device::cpu()) : given;
  if (x.requires_grad() && is_grad_enabled()) {
    internal::fail("numpy: this tensor requires grad; call detach().numpy()");
  }
  const auto* format = std::ranges::find(
      kFormats, x.dtype(), &std::pair<const char*, DType>::second);
  if (!x.device().is_cpu() || format == std::end(kFormats)) {
    raise(PyExc_TypeError, "numpy: NumPy cannot hold ", x.dtype(), " on ",
          x.device(), "; call float() or cpu() first");
  }
  // Not statics with initialisers: an import lets other threads in meanwhile.
  static absl::NoDestructor<Object> type, asarray;
  if (asarray->is_none()) {
    *type = make_export_type();
    *asarray = Object::own(PyImport_ImportModule("numpy")).attr("asarray");
  }
  const Object owner = Object::own(
      PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type->get()), 0));
  Export& exported = *reinterpret_cast<Export*>(owner.get());
  exported.managed = to_dlpack(x);
  exported.format = format->first;
  for (int64_t d = 0; d < x.dim(); ++d) {
    exported.byte_strides[d] =
        exported.managed->dl_tensor.strides[d] * size_of(x.dtype());
  }
  return call(*asarray, owner);
}

// A consumer renames the capsule, and then owns what is in it.
template <class Managed>
constexpr const char* kUsed =
    std::is_same_v<Managed, DLManagedTensor> ? "used_dltensor"
                                             : "used_dltensor_versioned";
template <class Managed>
constexpr const char* kFresh = kUsed<Managed> + std::size("used");

template <class Managed>
Managed* in_capsule(PyObject* capsule) {
  return PyCapsule_IsValid(capsule, kFresh<Managed>) != 0
             ? static_cast<Managed*>(
                   PyCapsule_GetPointer(capsule, kFresh<Managed>))
             : nullptr;
}

template <class Managed>
Object to_capsule(Managed* managed) {
  return Object::own(
      PyCapsule_New(managed, kFresh<Managed>, [](PyObject* capsule) {
        if (auto* unused = in_capsule<Managed>(capsule)) {
          unused->deleter(unused);
        }
      }));
}

template <class Managed>
Tensor from_capsule(PyObject* capsule) {
  auto* managed = in_capsule<Managed>(capsule);
  const Tensor tensor = managed != nullptr ? from_dlpack(managed) : Tensor();
  if (tensor.defined()) {
    check(PyCapsule_SetName(capsule, kUsed<Managed>));
  }
  return tensor;
}

const Rows kArrays(kFunction, [](Table& t) {
  t("from_numpy(ndarray)",
    [](const Object& array) { return tensor_over(array, true); });
  t("frombuffer(buffer, *, dtype, count=-1, offset=0)", frombuffer);
});

const Rows kExports(kMethod, [](Table& t) {
  t("numpy(self, *, force=False)", to_numpy);
  t("share_memory_(self)", share_memory_);
  t("is_shared(self)", is_shared);
  t("data_ptr(self)", [](T x) {
    return reinterpret_cast<int64_t>(internal::share_memory(x, "data_ptr()"));
  });
});

const Rows kHandles(kPrivate, [](Table& t) {
  // For code that is done with the memory before the next op.
  t("_address(tensor)", [](T x) {
    void* first = internal::share_memory(x, "data_ptr()");
    internal::stop_sharing(internal::array_of(x));
    return reinterpret_cast<int64_t>(first);
  });
  t("_shared_file(tensor)",
    [](T x) -> int64_t { return internal::shared_file_of(x); });
  t("_map_shared_file(file, dtype)", [](int64_t file, DType dtype) {
    return internal::map_shared_file(static_cast<int>(file), dtype);
  });
  t("_to_dlpack(tensor, versioned=False)", [](T x, bool versioned) {
    return versioned ? to_capsule(to_dlpack_versioned(x))
                     : to_capsule(to_dlpack(x));
  });
  t("_from_dlpack(capsule)", [](const Object& capsule) {
    Tensor x = from_capsule<DLManagedTensor>(capsule.get());
    x = x.defined() ? x : from_capsule<DLManagedTensorVersioned>(capsule.get());
    if (!x.defined()) {
      internal::fail(
          "from_dlpack: this is no DLPack capsule, or it has been used");
    }
    return x;
  });
});

}  // namespace

Tensor tensor_over(const Object& array, bool must_share) {
  const std::shared_ptr<Py_buffer> view = buffer_of(array, PyBUF_RECORDS_RO);
  const DType dtype = dtype_of(*view, array);
  const Shape shape(view->shape, view->shape + view->ndim);
  internal::check_shape("from_numpy", shape);
  internal::Layout layout = internal::row_major(shape);
  const int64_t count = internal::numel(shape);
  for (size_t d = 0; view->strides != nullptr && count > 0 && d < shape.size();
       ++d) {
    const int64_t bytes = view->strides[d];
    if (shape[d] > 1) {
      layout.strides[d] =
          bytes % view->itemsize == 0 ? bytes / view->itemsize : -1;
    }
  }
  if (!is_valid_view(layout) && must_share) {
    raise(PyExc_ValueError, "from_numpy: the strides ", layout.strides,
          " of shape ", shape, " are negative or overlap; pass array.copy()");
  }
  if (count > 0 && is_valid_view(layout) &&
      is_writable(*view, view->buf, dtype)) {
    const Tensor flat =
        internal::from_memory(view->buf, dtype, {extent(layout)}, view);
    return internal::wrap(internal::array_of(flat).view(layout));
  }
  std::vector<char> bytes(view->len + 1);
  check(PyBuffer_ToContiguous(bytes.data(), view.get(), view->len, 'C'));
  return internal::from_host(bytes.data(), count, dtype, shape, {});
}

}  // namespace tandem::python
