// What the ops mean, written as plainly as possible: one element at a time.
// Dimensions are never negative here.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/ops/values.h"

namespace tandem::test::reference {

using Line = std::vector<double>;

// Applies `f` to the elements of up to three broadcast operands.
Values each(const std::vector<Values>& operands,
            double (*f)(double, double, double));

double total(const Line& line);
double average(const Line& line);
double largest(const Line& line);
double first_peak(const Line& line);
// No `dims` means all of them.
Values reduce(const Values& x, double (*f)(const Line&), const Dims& dims = {},
              bool keepdim = false);
Values log_softmax(const Values& x, int64_t dim);

Values reshape(Values x, const Shape& shape);
Values expand(const Values& x, const Shape& shape);
Values permute(const Values& x, const Dims& order);
Values slice(const Values& x, int64_t dim, int64_t start, int64_t length);
Values join(const Values& a, const Values& b, int64_t dim);
Values gather(const Values& x, int64_t dim, const Values& index);
Values index_select(const Values& x, int64_t dim, const Values& index);
Values scatter_add(Values x, int64_t dim, const Values& index,
                   const Values& source);

Values matmul(const Values& a, const Values& b);
Values linear(const Values& x, const Values& weight, const Values& bias);

// A convolution and the gradients of its operands, given that of its result.
// All have four dimensions.
Values conv(const Values& x, const Values& weight, const nn::ConvOptions& o);
Values conv_input_grad(const Values& g, const Values& weight,
                       const Shape& input, const nn::ConvOptions& o);
Values conv_weight_grad(const Values& g, const Values& x, const Shape& weight,
                        const nn::ConvOptions& o);
Values conv_transpose(const Values& x, const Values& weight,
                      const nn::ConvOptions& o);
Values add_bias(const Values& x, const Values& bias);  // Along dimension 1.
Values max_pool(const Values& x, Size2d kernel, Size2d stride, Size2d padding);

Values standardize(const Values& x, double eps);  // By the batch's moments.
Values standardize(const Values& x, const Values& mean, const Values& variance,
                   double eps);
Values affine(const Values& x, const Values& weight, const Values& bias);

struct CrossEntropy {
  const Values* weight = nullptr;
  int64_t ignore_index = -100;
  nn::Reduction reduction = nn::Reduction::kMean;
  double smoothing = 0;
};
Values cross_entropy(const Values& logits, const Values& labels,
                     const CrossEntropy& options = {});
double binary_cross_entropy(double logit, double target, double pos_weight = 1);

}  // namespace tandem::test::reference
