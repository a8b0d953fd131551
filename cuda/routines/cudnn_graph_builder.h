// Writes a graph of cuDNN's operations as a program of function calls. Each
// operation computes in float32, and rounds to the type of its result.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "cuda/routines/cudnn_plan.h"

namespace tandem::internal::cuda {

class CudnnGraphBuilder {
 public:
  // Of every tensor's address, in bytes.
  static constexpr int64_t kAlignment = 16;

  // A tensor of four dimensions.
  struct Value {
    const Shape& shape() const { return layout.shape; }

    Layout layout;
    Descriptor descriptor;
  };

  // An operation given no result makes a temporary one.
  using Result = std::optional<Value>;

  explicit CudnnGraphBuilder(const Cudnn& cudnn) : cudnn_(cudnn) {}

  const CudnnGraph& graph() const { return graph_; }

  // The tensor at `position` among the plan's operands.
  Value operand(size_t position, DType dtype, const Layout& layout);
  Value constant(float value);
  // A *virtual* tensor, which a fused kernel never writes to memory.
  Value temporary(const Layout& layout, DType dtype = DType::kFloat32);

  // The result has the shape of the first input, and the others broadcast.
  Value pointwise(cudnnPointwiseMode_t mode,
                  std::initializer_list<Value> inputs,
                  const Result& result = {});
  // Each element's index along `axis` of `like`, as int32.
  Value indices(const Value& like, int64_t axis);
  // Reduces the dimensions in which `result` is smaller. If it has some of the
  // heads, each sums a group of adjacent ones.
  Value reduce(cudnnReduceTensorOp_t op, const Value& x, const Value& result);
  // `b` may have fewer heads, each for a group of adjacent ones in `a`.
  Value matmul(const Value& a, const Value& b, const Result& result = {});
  Value transpose(const Value& x, DType dtype);  // The last two dimensions.
  // Ones with `probability`, and else zeros.
  Value bernoulli(const Shape& shape, double probability, const Value& seed,
                  const Value& offset);

 private:
  Value append_pointwise(Descriptor& function,
                         std::initializer_list<Value> inputs,
                         const Value& result);
  Descriptor pointwise_function(cudnnPointwiseMode_t mode) const;

  const Cudnn& cudnn_;
  CudnnGraph graph_;
  int64_t next_temporary_ = 1000;  // An identifier beyond the other kinds'.
};

// With the last two dimensions exchanged.
Layout transposed_matrices(Layout layout);

}  // namespace tandem::internal::cuda
