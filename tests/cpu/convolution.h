// Convolutions as a back end sees them, and their results by the definition.
#pragma once

#include <array>
#include <vector>

#include "tensor/ir/op_spec.h"

namespace tandem::test {

inline constexpr std::array kConvOps{internal::Op::kConv,
                                     internal::Op::kConvInputGrad,
                                     internal::Op::kConvWeightGrad};

struct ConvLayer {
  Shape weight() const;
  Shape output() const;
  internal::OpSpec spec(internal::Op op, DType dtype = DType::kFloat32,
                        bool allow_winograd = true) const;

  Shape input;
  int64_t outputs;  // Channels.
  internal::Window window;
};

// A convolution or either of its gradients, by the reference in tests/ops. The
// two inputs and the result are channels-last.
std::vector<double> convolve_by_definition(const internal::OpSpec& spec,
                                           const std::vector<double>& first,
                                           const std::vector<double>& second);

}  // namespace tandem::test
