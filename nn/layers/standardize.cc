#include "nn/layers/standardize.h"

#include <algorithm>

#include "autograd/function.h"
#include "autograd/grad_mode.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"

namespace tandem::nn {
namespace {

// The elements that share their moments. A group is summed in two steps: over
// each channel's pixels, and then over its channels. All that meets the whole
// input is then [N, C, 1, ...], so a channels-last image is read in long rows,
// however few channels a group has.
class Population {
 public:
  // `groups` is 0 for rows.
  Population(const Tensor& x, int64_t first_dim, int64_t groups)
      : dims_(dims_from(first_dim, x)), groups_(groups) {
    for (const int64_t d : dims_) {
      count_ *= x.size(d);
    }
    for (int64_t d = 0; d < (groups > 0 ? 1 : first_dim); ++d) {
      items_.push_back(d);
    }
    count_ *= groups > 0 ? x.size(1) / groups : 1;
  }

  bool has_channels() const { return groups_ > 0; }

  // The first step, within which the weight is the same.
  Tensor sum_pixels(const Tensor& x) const {
    return has_channels() && !dims_.empty() ? x.sum(dims_, true) : x;
  }

  // The second step.
  Tensor sum_rest(const Tensor& x) const {
    if (!has_channels()) {
      return x.sum(dims_, true);
    }
    if (x.size(1) == groups_) {
      return x;
    }
    const Tensor grouped = x.reshape({x.size(0), groups_, x.size(1) / groups_});
    return grouped.sum(2, true)
        .expand(grouped.shape())
        .contiguous()
        .reshape(x.shape());
  }

  // Over the dimensions before the weight's.
  Tensor sum_items(const Tensor& x) const {
    return items_.empty() ? x : x.sum(items_, true);
  }

  Tensor average(const Tensor& sum) const {
    return sum / std::max<int64_t>(count_, 1);
  }
  Tensor mean(const Tensor& x) const {
    return average(sum_rest(sum_pixels(x)));
  }

  Tensor inverse_deviation(const Tensor& centered,
                           const TensorOrScalar& eps) const {
    return (mean(centered.square()) + eps).rsqrt();
  }

 private:
  Dims dims_, items_;
  int64_t groups_;
  int64_t count_ = 1;
};

Tensor times_if_given(const Tensor& x, const Tensor& optional) {
  return optional.defined() ? x * optional : x;
}

// All the sums come from one pass over the data.
TensorList standardize_backward(const FunctionContext& context) {
  const Tensor g = widened(context.grad()), x = widened(context.saved(0));
  const Tensor weight = context.saved(1);
  const Population all(x, context.constant(0), context.constant(1));
  // The saved moments have no history, which a second derivative would need.
  const Tensor centered =
      x - (is_grad_enabled() ? all.mean(x) : context.saved(2));
  const Tensor scale = is_grad_enabled()
                           ? all.inverse_deviation(centered, context.scalar(0))
                           : context.saved(3);
  const Tensor sums = all.sum_pixels(g), dots = all.sum_pixels(g * centered);
  const Tensor bias_grad =
      context.needs_input_grad(2) ? all.sum_items(sums) : Tensor();
  const Tensor weight_grad =
      context.needs_input_grad(1) ? all.sum_items(dots * scale) : Tensor();
  if (!context.needs_input_grad(0)) {
    return {Tensor(), weight_grad, bias_grad};
  }
  const Tensor sum = all.sum_rest(times_if_given(sums, weight));
  const Tensor dot = all.sum_rest(times_if_given(dots, weight));
  const Tensor offset = all.average(sum);
  const Tensor slope = all.average(dot) * scale * -scale;
  return {(centered * slope + times_if_given(g, weight) - offset) * scale,
          weight_grad, bias_grad};
}

Tensor standardize(OpName op, const Tensor& input, int64_t first_dim,
                   int64_t groups, const Affine& affine) {
  const Tensor &weight = affine.weight, &bias = affine.bias;
  return in_one_pass(input, [&] {
    // The caller may write to the input before the backward pass. If it does
    // not, a compiled step drops this copy.
    const Tensor kept = is_grad_enabled() ? input.clone() : input;
    const auto forward = [&](FunctionContext& context) {
      return in_float32(op, input, [&](const Tensor& x) {
        const Population all(x, first_dim, groups);
        const Tensor mean = all.mean(x), centered = x - mean;
        const Tensor scale = all.inverse_deviation(centered, affine.eps);
        context.save_for_backward({kept, weight, mean, scale});
        context.save_scalars({affine.eps});
        context.save_constants({first_dim, groups});
        const Tensor y = all.has_channels()
                             ? centered * times_if_given(scale, weight)
                             : times_if_given(centered * scale, weight);
        return bias.defined() ? y + bias : y;
      });
    };
    return custom_function(op, {kept, weight, bias}, forward,
                           standardize_backward, {.pure = true});
  });
}

}  // namespace

Dims dims_from(int64_t first, const Tensor& x) {
  Dims dims;
  for (int64_t d = first; d < x.dim(); ++d) {
    dims.push_back(d);
  }
  return dims;
}

Tensor standardize_rows(OpName op, const Tensor& input, int64_t first_dim,
                        const Affine& affine) {
  return standardize(op, input, first_dim, /*groups=*/0, affine);
}

Tensor standardize_groups(OpName op, const Tensor& input, int64_t groups,
                          const Affine& affine) {
  return standardize(op, input, /*first_dim=*/2, groups, affine);
}

}  // namespace tandem::nn
