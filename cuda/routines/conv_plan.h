// Plans a convolution with cuDNN.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cuda/api/cudnn.h"
#include "tensor/ir/op_spec.h"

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
  Descriptor& set(Name name, const Descriptor& other);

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

// What the choice of an engine depends on, besides the OpSpec.
struct ConvDemands {
  int64_t alignment = 16;  // In bytes, of all three operands.
  bool allow_tf32 = true;
  bool deterministic = false;
  int contenders = 1;  // How many working engines to compare.
};

// The GPU to plan for: a handle, or, with none at hand, device properties.
using ConvTarget = std::variant<cudnnHandle_t, Descriptor>;

// Chooses and runs a cuDNN engine for a convolution or one of its gradients.
class ConvPlan {
 public:
  // Runs a plan and returns its cost, or throws `Error` if it cannot be run.
  using Trial = absl::FunctionRef<double(const ConvPlan&)>;

  // Returns the cheapest of the first `demands.contenders` engines, in the
  // order of cuDNN's heuristics, that meet `demands` and that `trial` can run.
  static ConvPlan choose(const Cudnn& cudnn, const ConvTarget& target,
                         const OpSpec& spec, const ConvDemands& demands,
                         Trial trial);

  int64_t workspace_bytes() const { return workspace_bytes_; }

  // `operands` are the call's two inputs and its output.
  void enqueue(cudnnHandle_t handle, const std::array<void*, 3>& operands,
               void* workspace) const;

 private:
  ConvPlan(const Cudnn& cudnn, Descriptor plan);

  const Cudnn* cudnn_;
  Descriptor plan_;
  int64_t workspace_bytes_;
};

}  // namespace tandem::internal::cuda
