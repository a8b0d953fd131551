#include "nn/optim/moving_average.h"

#include "autograd/grad_mode.h"
#include "compiler/fusion.h"
#include "tensor/fail.h"

namespace tandem::optim {

void update_moving_average(nn::Module& average, const nn::Module& model,
                           double decay) {
  if (!(decay >= 0 && decay <= 1)) {
    internal::fail("update_moving_average: decay must be between 0 and 1, ",
                   "but is ", decay);
  }
  const StateDict values = model.state_dict();
  const IncompatibleKeys keys =
      internal::compare_keys(average.state_dict(), values);
  for (const auto& list :
       {keys.missing_keys, keys.unexpected_keys, keys.mismatched_keys}) {
    if (!list.empty()) {
      internal::fail("update_moving_average: the two models differ at ",
                     list[0]);
    }
  }
  const NoGradGuard no_grad;
  fused([&] {
    for (const auto& [name, parameter] : average.named_parameters()) {
      parameter.lerp_(values.at(name).to(parameter.device()), 1 - decay);
    }
    for (const auto& [name, buffer] : average.named_buffers()) {
      buffer.copy_(values.at(name));
    }
  });
}

}  // namespace tandem::optim
