#include "nn/optim/adam.h"

#include <cmath>

#include "autograd/ops.h"

namespace tandem::optim {

Adam::Adam(const char* name, std::vector<Tensor> parameters,
           const AdamOptions& options)
    : Optimizer(name, std::move(parameters), options.lr, options.weight_decay,
                {"exp_avg", "exp_avg_sq"}),
      beta1_(below_one("betas", options.betas.first)),
      beta2_(below_one("betas", options.betas.second)),
      eps_(not_negative("eps", options.eps)) {}

void Adam::update(const Update& update) const {
  const Tensor g = update.decayed_gradient();
  const Tensor mean = update.averages[0].lerp_(g, 1 - beta1_);
  // Scaling comes before squaring, which a huge gradient might not survive.
  const Tensor mean_square =
      update.averages[1].mul_(beta2_).add_(g * (1 - beta2_) * g);

  // Both averages start at zero, and these undo that bias.
  const double rate = update.lr / (1 - std::pow(beta1_, update.step));
  const double root = std::sqrt(1 - std::pow(beta2_, update.step));
  update.parameter.add_(mean / (mean_square.sqrt() + eps_ * root) *
                        (-rate * root));
}

void AdamW::update(const Update& update) const {
  if (update.weight_decay != 0) {
    update.parameter.mul_(1 - update.lr * update.weight_decay);
  }
  Update undecayed = update;
  undecayed.weight_decay = 0;
  Adam::update(undecayed);
}

}  // namespace tandem::optim
