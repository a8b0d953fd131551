#include "nn/optim/rmsprop.h"

#include <cmath>
#include <utility>

#include "autograd/ops.h"

namespace tandem::optim {
namespace {

std::vector<std::string> averages_for(const RMSpropOptions& options) {
  std::vector<std::string> names{"square_avg"};
  if (options.centered) {
    names.emplace_back("grad_avg");
  }
  if (options.momentum != 0) {
    names.emplace_back("momentum_buffer");
  }
  return names;
}

}  // namespace

RMSprop::RMSprop(std::vector<Tensor> parameters, const RMSpropOptions& options)
    : Optimizer("RMSprop", std::move(parameters), options.lr,
                options.weight_decay, averages_for(options)),
      alpha_(below_one("alpha", options.alpha)),
      eps_(not_negative("eps", options.eps)),
      momentum_(not_negative("momentum", options.momentum)),
      centered_(options.centered) {}

void RMSprop::update(const Update& update) const {
  const Tensor g = update.decayed_gradient();
  // Scaling comes before squaring, which a huge gradient might not survive.
  Tensor variance = update.averages[0].mul_(alpha_).add_(g * (1 - alpha_) * g);
  if (centered_) {
    const Tensor mean = update.averages[1].lerp_(g, 1 - alpha_);
    // If both squares overflow, the parameter stops and does not become NaN.
    variance = where(variance == INFINITY, variance, variance - mean.square());
  }
  Tensor direction = g / (variance.sqrt() + eps_);
  if (momentum_ != 0) {
    direction = update.averages.back().mul_(momentum_).add_(direction);
  }
  update.parameter.add_(direction * -update.lr);
}

}  // namespace tandem::optim
