#include <algorithm>

#include "cuda/routines/conv_plan.h"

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

Descriptor& Descriptor::set(Name name, const Descriptor& other) {
  state_->needs.push_back(other.state_);
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR,
             static_cast<const void*>(&other.state_->handle));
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

}  // namespace tandem::internal::cuda
