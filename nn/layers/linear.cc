#include "nn/linear.h"

#include <algorithm>

#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "autograd/precision.h"
#include "nn/init.h"

namespace tandem::nn {

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  if (is_autocast_enabled()) {
    return with_autocast("linear", linear, input, weight, bias);
  }
  const Shape& x = shape_of("linear", input);
  const Shape& w = shape_of("linear", weight);
  if (x.empty() || w.size() != 2) {
    fail("linear: expected input [..., in] and weight [out, in], but got ", x,
         " and ", w);
  }
  if (x.back() != w[1]) {
    fail("linear: input has ", x.back(), " features but weight ", w,
         " expects ", w[1], "; input is ", x);
  }
  if (input.dtype() != weight.dtype()) {
    fail("linear: input is ", input.dtype(), " but weight is ", weight.dtype());
  }
  Tensor product = matmul(input, weight.transpose(0, 1));
  if (bias.defined() && !broadcasts_to(bias.shape(), product.shape())) {
    fail("linear: bias ", bias.shape(), " does not fit the result, ",
         product.shape());
  }
  return bias.defined() ? product + bias : product;
}

Tensor bilinear(const Tensor& left, const Tensor& right, const Tensor& weight,
                const Tensor& bias) {
  const Shape& a = shape_of("bilinear", left);
  const Shape& b = shape_of("bilinear", right);
  const Shape& w = shape_of("bilinear", weight);
  if (a.empty() || a.size() != b.size() || w.size() != 3 || a.back() != w[1] ||
      b.back() != w[2] || !std::equal(a.begin(), a.end() - 1, b.begin())) {
    fail(
        "bilinear: expected [..., in1], [..., in2] and weight [out, in1, in2], "
        "but got ",
        a, ", ", b, " and ", w);
  }
  return linear((left.unsqueeze(-1) * right.unsqueeze(-2)).flatten(-2),
                weight.flatten(1), bias);
}

Linear::Linear(int64_t in_features, int64_t out_features,
               LinearOptions options) {
  const Shape shape{out_features, in_features};
  check_shape("Linear", shape);
  add_parameter("weight", &Linear::weight,
                init::default_uniform(shape, in_features,
                                      {options.dtype, options.device}));
  add_parameter("bias", &Linear::bias,
                options.bias
                    ? init::default_uniform({out_features}, in_features,
                                            {options.dtype, options.device})
                    : Tensor());
  describe(in_features, out_features);
}

Linear::Linear(const Tensor& weight, const Tensor& bias) {
  if (!weight.defined()) {
    fail("Linear: \"weight\" is undefined");
  }
  add_parameter("weight", &Linear::weight, weight);
  add_parameter("bias", &Linear::bias, bias);
  if (weight.dim() == 2) {  // Or else forward() says what is wrong.
    describe(weight.size(1), weight.size(0));
  }
}

void Linear::describe(int64_t in_features, int64_t out_features) {
  // clone() replaces the tensors, so these need no values.
  set_constructor<Linear>(in_features, out_features,
                          LinearOptions{bias.defined(), Device::meta()});
  set_extra_repr("in_features=", in_features, ", out_features=", out_features,
                 ", bias=", bias.defined());
}

}  // namespace tandem::nn
