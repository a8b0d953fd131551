// Each rank takes the moments of its own batch, and all combine them. That is
// written in ordinary ops around one exchange, so autograd finds the gradient.
#include <algorithm>
#include <functional>

#include "nn/distributed/world_access.h"
#include "tensor/fail.h"

namespace tandem::distributed {
namespace {

// Every rank's result depends on every rank's `x`, so the gradient is the sum
// of all their gradients.
Tensor sum_over_ranks(const World& world, const Tensor& x) {
  return custom_function(
      "sync_batch_norm", Tensors{x},
      [&](FunctionContext& /*context*/, const Tensors& inputs) -> Tensors {
        const Tensor total =
            internal::copy_to_send("sync_batch_norm", inputs[0]);
        auto& communicator = internal::WorldAccess::communicator(world);
        communicator.wait(communicator.all_reduce({"sync_batch_norm"}, total,
                                                  ReduceOp::kSum));
        return {total};
      },
      [&world](const FunctionContext& /*context*/, const Tensors& gradients)
          -> Tensors { return {sum_over_ranks(world, gradients[0])}; })[0];
}

// Each is [C]. `squares` is the sum of the squared distances from the mean.
struct Statistics {
  Tensor count, mean, squares;
};

// `x` is [N, C, L]. The ranks' sums are about their own means, so that nothing
// cancels where a mean is large.
Statistics statistics_of_all(const World& world, const Tensor& x) {
  const int64_t count = x.size(0) * x.size(2);
  const Tensor own_mean = x.sum({0, 2}) / std::max<int64_t>(count, 1);
  const Tensor own = stack({full_like(own_mean, count), own_mean,
                            (x - own_mean.unsqueeze(1)).square().sum({0, 2})});
  // With zeros in the other ranks' rows, the sum gathers them.
  const Tensors all =
      sum_over_ranks(
          world, nn::pad(own.unsqueeze(0), {0, 0, 0, 0, world.rank(),
                                            world.size() - 1 - world.rank()}))
          .unbind(1);
  const Tensor counts = all[0].detach(), &means = all[1];
  const Tensor total = counts.sum(0);
  const Tensor mean = (counts * means).sum(0) / total.clamp_min(1);
  return {total, mean, (all[2] + counts * (means - mean).square()).sum(0)};
}

}  // namespace

Tensor sync_batch_norm(const World& world, const Tensor& input,
                       const Tensor& running_mean, const Tensor& running_var,
                       const nn::BatchNormCallOptions& options) {
  if (!options.training || world.size() == 1) {
    return nn::batch_norm(input, running_mean, running_var, options);
  }
  const Shape& shape = shape_of("sync_batch_norm", input);
  {  // On no examples, this only checks the arguments.
    const NoGradGuard no_grad;
    nn::batch_norm(shape.empty() ? input : input.narrow(0, 0, 0), running_mean,
                   running_var, options);
  }
  const Tensor x = widened(input).unsqueeze(-1).flatten(2);
  const auto [count, mean, squares] = statistics_of_all(world, x);
  // Only a rank with so few values need look at the others' counts.
  const int64_t own_count = x.size(0) * x.size(2);
  const double least_count =
      own_count > 1 || shape[1] == 0 ? 2 : count[0].item<double>();
  if (least_count == 1) {
    internal::fail(
        "sync_batch_norm: training needs more than one value for each channel "
        "on all ranks together, but input is ",
        shape);
  }
  if (running_mean.defined() && least_count > 0) {
    const NoGradGuard no_grad;
    const double momentum = options.momentum;
    running_mean.mul_(1 - momentum).add_(mean * momentum);
    running_var.mul_(1 - momentum).add_(squares / (count - 1) * momentum);
  }
  const Tensor scale = (squares / count.clamp_min(1) + options.eps).rsqrt();
  Tensor y =
      (x - mean.unsqueeze(1)) *
      (options.weight.defined() ? scale * options.weight : scale).unsqueeze(1);
  y = options.bias.defined() ? y + options.bias.unsqueeze(1) : y;
  return y.reshape(shape).to(input.dtype());
}

SyncBatchNorm::SyncBatchNorm(const World& world, int64_t channels,
                             const nn::BatchNormOptions& options)
    : NormBase("SyncBatchNorm", channels, options), world_(&world) {
  set_constructor<SyncBatchNorm>(std::cref(world), channels, options);
}

Tensor SyncBatchNorm::forward(const Tensor& input) const {
  const bool tracks = options_.track_running_stats;
  const nn::BatchNormCallOptions call{weight, bias, is_training() || !tracks,
                                      options_.momentum, options_.eps};
  // As in PyTorch, evaluation makes no exchange, so one rank may do it alone.
  if (!is_training()) {
    return nn::batch_norm(input, running_mean, running_var, call);
  }
  Tensor result =
      sync_batch_norm(*world_, input, running_mean, running_var, call);
  if (tracks) {
    num_batches_tracked.add_(1);
  }
  return result;
}

}  // namespace tandem::distributed
