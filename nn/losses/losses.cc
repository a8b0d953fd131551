#include "nn/losses.h"

#include <cmath>
#include <initializer_list>
#include <numbers>

#include "autograd/function.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "autograd/precision.h"
#include "nn/activations.h"
#include "nn/normalization.h"

namespace tandem::nn {
namespace {

// Reduces `losses(input, target)`, which is computed in float32 for half types.
template <class Losses>
Tensor reduced(OpName op, const Tensor& input, const Tensor& target,
               Reduction reduction, const Losses& losses) {
  return in_float32(op, input, target, [&](const Tensor& x, const Tensor& y) {
    return apply_loss_reduction(losses(x, y), reduction);
  });
}

Tensor times(const Tensor& x, const Tensor& optional_weight) {
  return optional_weight.defined() ? x * widened(optional_weight) : x;
}

Tensor differences(const char* op, const Tensor& input, const Tensor& target) {
  broadcast_shapes(op, shape_of(op, input), shape_of(op, target));
  if (input.shape() != target.shape()) {
    warn(concat(op, ": shapes"),
         concat(op, ": the target's shape ", target.shape(),
                " differs from the input's ", input.shape(),
                ", so they broadcast, which is rarely meant"));
  }
  return input - target;
}

// Refuses integers, which could wrap when they are subtracted or squared.
Tensor real_differences(const char* op, const Tensor& input,
                        const Tensor& target) {
  Tensor result = differences(op, input, target);
  check_floating(op, result);
  return result;
}

Tensor huber(const Tensor& error, double delta) {
  const Tensor size = error.abs();
  return where(size < delta, error.square() * 0.5, (size - delta / 2) * delta);
}

Tensor hinge(const Tensor& x) { return x.clamp_min(0); }

void check_same_rank(const char* op, const Tensor& a, const Tensor& b,
                     const Tensor& c) {
  const Shape &first = shape_of(op, a), &second = shape_of(op, b),
              &third = shape_of(op, c);
  if (first.size() != second.size() || first.size() != third.size()) {
    fail(op, ": the shapes ", first, ", ", second, " and ", third,
         " must have the same rank");
  }
}

void check_binary(const char* op, const Tensor& input, const Tensor& target,
                  std::initializer_list<Tensor> weights) {
  const Shape& shape = shape_of(op, input);
  if (shape_of(op, target) != shape) {
    fail(op, ": the target's shape ", target.shape(),
         " must equal the input's ", shape);
  }
  for (const Tensor& weight : weights) {
    if (weight.defined() && !broadcasts_to(weight.shape(), shape)) {
      fail(op, ": a weight of shape ", weight.shape(),
           " does not broadcast to the input's ", shape);
    }
  }
  check_floating(op, input);
}

// Unlike the chain rule, it is finite, and not zero, at 0 and at 1.
TensorList bce_backward(const FunctionContext& context) {
  const Tensor p = context.saved(0), &g = context.grad();
  return {
      g * (p - context.saved(1)) / (p * (1 - p)).clamp(1e-12),
      context.needs_input_grad(1) ? g * ((-p).log1p() - p.log()) : Tensor()};
}

TensorList bce_with_logits_backward(const FunctionContext& context) {
  const Tensor &g = context.grad(), x = context.saved(0), y = context.saved(1),
               pos_weight = context.saved(2);
  Tensor x_grad, y_grad;
  if (context.needs_input_grad(0)) {
    x_grad =
        g * ((1 - y) * x.sigmoid() - times(y, pos_weight) * (-x).sigmoid());
  }
  if (context.needs_input_grad(1)) {
    y_grad = g * (times(softplus(-x), pos_weight) - softplus(x));
  }
  return {x_grad, y_grad,
          context.needs_input_grad(2) ? g * y * softplus(-x) : Tensor()};
}

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target,
                const LossOptions& options) {
  const auto losses = [](const Tensor& x, const Tensor& y) {
    return real_differences("mse_loss", x, y).square();
  };
  return reduced("mse_loss", input, target, options.reduction, losses);
}

Tensor l1_loss(const Tensor& input, const Tensor& target,
               const LossOptions& options) {
  const auto losses = [](const Tensor& x, const Tensor& y) {
    return differences("l1_loss", x, y).abs();
  };
  return reduced("l1_loss", input, target, options.reduction, losses);
}

Tensor huber_loss(const Tensor& input, const Tensor& target,
                  const HuberOptions& options) {
  if (!(options.delta > 0)) {
    fail("huber_loss: delta must be positive, but is ", options.delta);
  }
  const auto losses = [&](const Tensor& x, const Tensor& y) {
    return huber(real_differences("huber_loss", x, y), options.delta);
  };
  return reduced("huber_loss", input, target, options.reduction, losses);
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target,
                      const SmoothL1Options& options) {
  const double beta = options.beta;
  if (!(beta >= 0)) {
    fail("smooth_l1_loss: beta must not be negative, but is ", beta);
  }
  const auto losses = [&](const Tensor& x, const Tensor& y) {
    const Tensor error = real_differences("smooth_l1_loss", x, y);
    return beta > 0 ? huber(error, beta) / beta : error.abs();
  };
  return reduced("smooth_l1_loss", input, target, options.reduction, losses);
}

Tensor kl_div(const Tensor& input, const Tensor& target,
              const KLDivOptions& options) {
  check_floating("kl_div", input);
  check_floating("kl_div", target);
  broadcast_shapes("kl_div", input.shape(), target.shape());
  const auto losses = [&](const Tensor& x, const Tensor& y) {
    // A target of 0 adds nothing. Its own gradient is NaN, as in PyTorch.
    const Tensor gap = (options.log_target ? y : where(y == 0, 0, y.log())) - x;
    return gap * (options.log_target ? y.exp() : y);
  };
  return reduced("kl_div", input, target, options.reduction, losses);
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& target,
                            const BCEOptions& options) {
  constexpr const char* kName = "binary_cross_entropy";
  check_binary(kName, input, target, {options.weight});
  const auto losses = [&](const Tensor& p, const Tensor& y) {
    check_probabilities("binary_cross_entropy: input", p);
    check_probabilities("binary_cross_entropy: target", y);
    const auto forward = [&](FunctionContext& context) {
      context.save_for_backward({p, y});
      return (y - 1) * (-p).log1p().clamp(-100) - y * p.log().clamp(-100);
    };
    return times(
        custom_function(kName, {p, y}, forward, bce_backward, {.pure = true}),
        options.weight);
  };
  return reduced(kName, input, target, options.reduction, losses);
}

// The loss is yes * softplus(-x) + no * softplus(x), where yes is the weighted
// target and no is 1 - target. Kept apart, the two terms never cancel, however
// far x is from 0. A gradient of its own lets them share their logarithm.
Tensor binary_cross_entropy_with_logits(const Tensor& logits,
                                        const Tensor& target,
                                        const BCEWithLogitsOptions& options) {
  constexpr const char* kName = "binary_cross_entropy_with_logits";
  const Tensor& pos_weight = options.pos_weight;
  check_binary(kName, logits, target, {options.weight, pos_weight});
  const auto losses = [&](const Tensor& x, const Tensor& y) {
    const auto forward = [&](FunctionContext& context) {
      context.save_for_backward({x, y, pos_weight});
      const Tensor yes = times(y, pos_weight), no = 1 - y;
      const Tensor tail = (-x.abs()).exp().log1p();
      return yes * (-x).relu() + no * x.relu() +
             (pos_weight.defined() ? (yes + no) * tail : tail);
    };
    return times(custom_function(kName, {x, y, pos_weight}, forward,
                                 bce_with_logits_backward, {.pure = true}),
                 options.weight);
  };
  return reduced(kName, logits, target, options.reduction, losses);
}

Tensor soft_margin_loss(const Tensor& input, const Tensor& target,
                        const LossOptions& options) {
  const auto losses = [](const Tensor& x, const Tensor& y) {
    return softplus(-x * y);
  };
  return reduced({"soft_margin_loss", AutocastList::kFloat32}, input, target,
                 options.reduction, losses);
}

Tensor margin_ranking_loss(const Tensor& a, const Tensor& b,
                           const Tensor& target, const MarginOptions& options) {
  constexpr OpName kName{"margin_ranking_loss", AutocastList::kFloat32};
  check_same_rank(kName, a, b, target);
  const auto losses = [&](const Tensor& x, const Tensor& y) {
    return hinge((y - x) * target + options.margin);
  };
  return reduced(kName, a, b, options.reduction, losses);
}

Tensor cosine_embedding_loss(const Tensor& a, const Tensor& b,
                             const Tensor& target,
                             const MarginOptions& options) {
  constexpr OpName kName{"cosine_embedding_loss", AutocastList::kFloat32};
  const size_t rank = shape_of(kName, target).size() + 1;
  if (rank > 2 || shape_of(kName, a).size() != rank ||
      shape_of(kName, b).size() != rank) {
    fail(kName.text,
         ": expected [N, D], [N, D] and target [N], or these without N, but "
         "got ",
         a.shape(), ", ", b.shape(), " and ", target.shape());
  }
  const auto losses = [&](const Tensor& x, const Tensor& y) {
    const auto squares = [](const Tensor& v) {
      return v.square().sum(-1) + 1e-12;
    };
    const Tensor cosine = (x * y).sum(-1) / (squares(x) * squares(y)).sqrt();
    return where(target == 1, 1 - cosine,
                 where(target == -1, hinge(cosine - options.margin), 0));
  };
  return reduced(kName, a, b, options.reduction, losses);
}

Tensor hinge_embedding_loss(const Tensor& input, const Tensor& target,
                            const HingeEmbeddingOptions& options) {
  const auto losses = [&](const Tensor& x, const Tensor& y) {
    return where(y != -1, x, 0) + where(y != 1, hinge(options.margin - x), 0);
  };
  return reduced({"hinge_embedding_loss", AutocastList::kFloat32}, input,
                 target, options.reduction, losses);
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive,
                           const Tensor& negative,
                           const TripletMarginOptions& options) {
  constexpr OpName kName{"triplet_margin_loss", AutocastList::kFloat32};
  check_same_rank(kName, anchor, positive, negative);
  if (!(options.margin > 0)) {
    fail(kName.text, ": margin must be positive, but is ", options.margin);
  }
  const auto distance = [&](const Tensor& a, const Tensor& b) {
    return pairwise_distance(a, b, {options.p, options.eps});
  };
  const auto losses = [&](const Tensor& x, const Tensor& y) {
    Tensor far = distance(x, negative);
    far = options.swap ? minimum(far, distance(y, negative)) : far;
    return hinge(distance(x, y) - far + options.margin);
  };
  return reduced(kName, anchor, positive, options.reduction, losses);
}

Tensor gaussian_nll_loss(const Tensor& input, const Tensor& target,
                         const Tensor& variance,
                         const GaussianNLLOptions& options) {
  constexpr OpName kName{"gaussian_nll_loss", AutocastList::kFloat32};
  check_floating(kName, variance);
  const Shape& shape = shape_of(kName, input);
  const bool lacks_last =
      !shape.empty() &&
      shape_of(kName, variance) == Shape(shape.begin(), shape.end() - 1);
  const Tensor given = widened(lacks_last ? variance.unsqueeze(-1) : variance);
  if (shape_of(kName, given).size() != shape.size() ||
      !broadcasts_to(given.shape(), shape)) {
    fail(kName.text, ": variance ", variance.shape(), " does not fit input ",
         shape);
  }
  check_all("gaussian_nll_loss: a variance is negative", ~(given < 0));
  const auto losses = [&](const Tensor& x, const Tensor& y) {
    const Tensor v =
        where(given < options.eps, given - given.detach() + options.eps, given);
    const Tensor twice = v.log() + (x - y).square() / v;
    return (options.full ? twice + std::log(2 * std::numbers::pi) : twice) *
           0.5;
  };
  return reduced(kName, input, target, options.reduction, losses);
}

}  // namespace tandem::nn
