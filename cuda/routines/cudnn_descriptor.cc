#include "cuda/routines/cudnn_descriptor.h"

#include <algorithm>

namespace tandem::internal::cuda {

Descriptor::State::~State() {
  if (handle != nullptr) {
    cudnn.cudnnBackendDestroyDescriptor(handle);
  }
}

Descriptor::Descriptor(const Cudnn& cudnn, cudnnBackendDescriptorType_t type)
    : state_(std::make_shared<State>(cudnn)) {
  TANDEM_CALL(cudnn, cudnnBackendCreateDescriptor, type, &state_->handle);
}

Descriptor& Descriptor::set(Name name, Type type, const void* elements,
                            int64_t count) {
  TANDEM_CALL(state_->cudnn, cudnnBackendSetAttribute, handle(), name, type,
              count, elements);
  return *this;
}

Descriptor& Descriptor::set(Name name, std::span<const Descriptor> others) {
  std::vector<cudnnBackendDescriptor_t> handles;
  for (const Descriptor& other : others) {
    state_->needs.push_back(other.state_);
    handles.push_back(other.handle());
  }
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR,
             static_cast<const void*>(handles.data()), std::ssize(handles));
}

Descriptor& Descriptor::finalize() {
  TANDEM_CALL(state_->cudnn, cudnnBackendFinalize, handle());
  return *this;
}

bool Descriptor::try_finalize() {
  return state_->cudnn.cudnnBackendFinalize(handle()) == CUDNN_STATUS_SUCCESS;
}

int64_t Descriptor::get(Name name, Type type, void* elements,
                        int64_t capacity) const {
  int64_t count = 0;
  TANDEM_CALL(state_->cudnn, cudnnBackendGetAttribute, handle(), name, type,
              capacity, &count, elements);
  return count;
}

std::vector<Descriptor> Descriptor::get(Name name,
                                        cudnnBackendDescriptorType_t type,
                                        int64_t capacity) const {
  std::vector<Descriptor> results;
  std::vector<cudnnBackendDescriptor_t> handles;
  for (int64_t i = 0; i < capacity; ++i) {
    handles.push_back(results.emplace_back(state_->cudnn, type).handle());
    results.back().state_->needs.push_back(state_);
  }
  const int64_t count = get(name, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                            static_cast<void*>(handles.data()), capacity);
  results.erase(results.begin() + std::min(count, capacity), results.end());
  return results;
}

cudnnDataType_t cudnn_type(DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return CUDNN_DATA_BOOLEAN;
    case DType::kInt32:
      return CUDNN_DATA_INT32;
    case DType::kInt64:
      return CUDNN_DATA_INT64;
    case DType::kFloat16:
      return CUDNN_DATA_HALF;
    case DType::kBFloat16:
      return CUDNN_DATA_BFLOAT16;
    case DType::kFloat32:
      return CUDNN_DATA_FLOAT;
    case DType::kFloat64:
      return CUDNN_DATA_DOUBLE;
    default:
      fail_unsupported(dtype);
  }
}

Descriptor describe_tensor(const Cudnn& cudnn, int64_t identifier, DType dtype,
                           const Layout& layout, int64_t alignment) {
  const cudnnDataType_t type = cudnn_type(dtype);
  return Descriptor(cudnn, CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, layout.shape)
      .set(CUDNN_ATTR_TENSOR_STRIDES, layout.strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, identifier)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, alignment);
}

}  // namespace tandem::internal::cuda
