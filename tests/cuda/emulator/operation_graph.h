// A graph of cuDNN's operations, evaluated one by one as its manual defines
// them. It knows nothing of attention but the faults that the real fused
// kernels are reported to have, and the alignment that they need.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "tensor/dtype.h"
#include "tensor/ir/layout.h"
#include "tests/cuda/emulator/attributes.h"

namespace tandem::internal::cuda::emulator {

class OperationGraph {
 public:
  // Of the tensors that are not virtual, by identifier.
  using Addresses = std::map<int64_t, void*>;

  struct Tensor {
    int64_t identifier;
    DType dtype;
    Layout layout;
    int64_t alignment;
    void* device = nullptr;  // Null if it is virtual or passed by value.
  };

  struct Operation {
    cudnnBackendDescriptorType_t type;
    std::vector<Tensor> inputs;
    Tensor output;
    int mode = 0;  // Of a pointwise operation or a reduction.
    int64_t axis = 0;
    double probability = 0;
  };

  // Reads the tensors that are passed by value now, as a CUDA graph freezes
  // them. Ends the process if cuDNN would reject or misread the graph.
  OperationGraph(const Attributes& graph, const Addresses& addresses);

  void run(const Context& context) const;

  // The tensors in device memory. One that is written and then read, as scratch
  // memory is, comes twice.
  std::vector<Operand> operands() const;

 private:
  // Each tensor's elements in row-major order, by identifier.
  using Values = std::map<int64_t, std::vector<double>>;

  Tensor read_tensor(const Attributes& tensor, const Addresses& addresses);
  Operation read_operation(const Attributes& operation,
                           const Addresses& addresses);
  bool meets_reported_fault(const Operation& op, const Values& values) const;

  std::vector<Operation> operations_;
  Values constants_;
};

}  // namespace tandem::internal::cuda::emulator
