#include "nn/io/dlpack.h"

#include <dlpack/dlpack.h>

#include <memory>

#include "autograd/tape/tensor_impl.h"
#include "tensor/core/shared_memory.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::Array;
using internal::fail;
using internal::Layout;

// In the order of DType.
constexpr DLDataTypeCode kCodes[] = {kDLBool,  kDLUInt, kDLInt,   kDLInt,
                                     kDLInt,   kDLInt,  kDLFloat, kDLBfloat,
                                     kDLFloat, kDLFloat};
static_assert(std::size(kCodes) == std::size(internal::kDTypes));

DLDataType dl_type(DType dtype) {
  return {static_cast<uint8_t>(kCodes[static_cast<int>(dtype)]),
          static_cast<uint8_t>(8 * internal::size_of(dtype)), 1};
}

// Owns an exported DLPack struct, and the array and layout that it points to.
template <class Managed>
struct Export {
  static void destroy(Managed* self) {
    const auto* exported = static_cast<Export*>(self->manager_ctx);
    stop_sharing(exported->array);
    delete exported;
  }

  Array array;
  Layout layout = array.layout();
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization)
  Managed managed = {};
};

template <class Managed>
Managed* share(const Tensor& tensor) {
  internal::impl(tensor, "to_dlpack");
  void* data = internal::share_memory(tensor, "to_dlpack()");
  const Array& array = internal::array_of(tensor);
  const internal::Storage& storage = *array.storage();

  auto* exported = new Export<Managed>{array};
  Managed& managed = exported->managed;
  managed.dl_tensor = {
      .data = array.numel() > 0 ? data : nullptr,
      .device = storage.device.is_cpu()
                    ? DLDevice{kDLCPU, 0}
                    : DLDevice{kDLCUDA, storage.device.index()},
      .ndim = static_cast<int32_t>(array.rank()),
      .dtype = dl_type(storage.dtype),
      .shape = exported->layout.shape.begin(),
      .strides = exported->layout.strides.begin()};
  managed.manager_ctx = exported;
  managed.deleter = Export<Managed>::destroy;
  return &managed;
}

DType dtype_of(DLDataType type) {
  for (size_t i = 0; i < std::size(kCodes); ++i) {
    const DLDataType known = dl_type(static_cast<DType>(i));
    if (type.code == known.code && type.bits == known.bits && type.lanes == 1) {
      return static_cast<DType>(i);
    }
  }
  fail("from_dlpack: a tensor cannot hold the type with code ", +type.code,
       ", ", +type.bits, " bits and ", type.lanes, " lanes");
}

Device device_of(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) {
    return Device::cpu();
  }
  if (device.device_type != kDLCUDA) {
    fail("from_dlpack: device type ", static_cast<int>(device.device_type),
         " is neither the CPU nor CUDA");
  }
  return Device::cuda(device.device_id);
}

Layout layout_of(const DLTensor& given) {
  if (given.ndim < 0 || (given.ndim > 0 && given.shape == nullptr)) {
    fail("from_dlpack: there is no shape for ", given.ndim, " dimensions");
  }
  const Shape shape(given.shape, given.shape + given.ndim);
  internal::check_shape("from_dlpack", shape);
  Layout layout = internal::row_major(shape);
  for (size_t d = 0; given.strides != nullptr && d < shape.size(); ++d) {
    if (shape[d] > 1 && internal::numel(shape) > 0) {
      layout.strides[d] = given.strides[d];
    }
  }
  if (!is_valid_view(layout)) {
    fail("from_dlpack: the strides ", layout.strides, " of shape ", shape,
         " are negative, overlap or overflow; export a contiguous copy");
  }
  return layout;
}

template <class Managed>
void release(Managed* managed) {
  if (managed->deleter != nullptr) {
    managed->deleter(managed);
  }
}

template <class Managed>
Tensor adopt(Managed* managed) {
  // A tensor that Tandem exported gets its original storage back, so that both
  // tensors share one version counter.
  if (managed->deleter == Export<Managed>::destroy) {
    Tensor same = internal::wrap(
        static_cast<Export<Managed>*>(managed->manager_ctx)->array);
    managed->deleter(managed);
    return same;
  }
  const DLTensor& given = managed->dl_tensor;
  const Array array = Array::blank(layout_of(given), dtype_of(given.dtype),
                                   device_of(given.device));
  array.storage()->shown = {};  // Report the given strides to users unchanged.
  if (array.numel() > 0 &&
      (given.data == nullptr ||
       (reinterpret_cast<uintptr_t>(given.data) + given.byte_offset) %
               internal::size_of(array.dtype()) !=
           0)) {
    fail("from_dlpack: the data is null, or not aligned for ", array.dtype());
  }
  const std::shared_ptr<void> owner(managed, release<Managed>);
  if (array.numel() > 0) {
    array.storage()->buffer = std::make_shared<internal::Buffer>(
        static_cast<std::byte*>(given.data) + given.byte_offset,
        array.storage()->bytes(), owner);
  }
  return internal::wrap(array);
}

template <class Managed>
Managed* not_null(Managed* managed) {
  if (managed == nullptr) {
    fail("from_dlpack: the pointer is null");
  }
  return managed;
}

}  // namespace

DLManagedTensor* to_dlpack(const Tensor& tensor) {
  return share<DLManagedTensor>(tensor);
}

DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor) {
  auto* managed = share<DLManagedTensorVersioned>(tensor);
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  return managed;
}

Tensor from_dlpack(DLManagedTensor* managed) {
  return adopt(not_null(managed));
}

Tensor from_dlpack(DLManagedTensorVersioned* managed) {
  if (const uint32_t major = not_null(managed)->version.major;
      major != DLPACK_MAJOR_VERSION) {
    release(managed);  // The standard demands it.
    fail("from_dlpack: version ", major, " is not ", DLPACK_MAJOR_VERSION);
  }
  if ((managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0) {
    fail("from_dlpack: the memory is read-only; export a copy");
  }
  return adopt(managed);
}

}  // namespace tandem
