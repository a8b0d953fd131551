// The objects of cuDNN's backend API.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "cuda/api/cudnn.h"
#include "tensor/dtype.h"
#include "tensor/ir/layout.h"

namespace tandem::internal::cuda {

// Owns a descriptor of cuDNN's backend API, which is a bag of attributes: it is
// filled, finalized, and then read or used to fill others. Copies share one
// descriptor, which keeps alive the descriptors that were set on it.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  Descriptor(const Cudnn& cudnn, cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t handle() const { return state_->handle; }

  Descriptor& set(Name name, Type type, const void* elements,
                  int64_t count = 1);
  Descriptor& set(Name name, std::span<const int64_t> numbers) {
    return set(name, CUDNN_TYPE_INT64, numbers.data(), std::ssize(numbers));
  }
  Descriptor& set(Name name, int64_t number) {
    return set(name, CUDNN_TYPE_INT64, &number);
  }
  Descriptor& set(Name name, std::span<const Descriptor> others);
  Descriptor& set(Name name, const Descriptor& other) {
    return set(name, std::span(&other, 1));
  }

  Descriptor& finalize();
  bool try_finalize();

  // Writes at most `capacity` elements, and returns how many there are.
  int64_t get(Name name, Type type, void* elements, int64_t capacity) const;
  // cuDNN fills in descriptors that the caller has made.
  std::vector<Descriptor> get(Name name, cudnnBackendDescriptorType_t type,
                              int64_t capacity) const;

 private:
  struct State {
    explicit State(const Cudnn& cudnn) : cudnn(cudnn) {}
    State(const State&) = delete;
    ~State();

    const Cudnn& cudnn;
    cudnnBackendDescriptor_t handle = nullptr;
    std::vector<std::shared_ptr<State>> needs;
  };

  std::shared_ptr<State> state_;
};

cudnnDataType_t cudnn_type(DType dtype);

// A tensor, which is yet to be finalized. `alignment` is in bytes.
Descriptor describe_tensor(const Cudnn& cudnn, int64_t identifier, DType dtype,
                           const Layout& layout, int64_t alignment);

}  // namespace tandem::internal::cuda
