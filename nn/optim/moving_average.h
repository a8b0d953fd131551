// Moving averages of weights, for a GAN's generator or a target network. The
// average is a second model, so it is run and saved as any other.
//
//   nn::Sequential average = make_generator();
//   average.load_state_dict(generator.state_dict());
//   ...
//   optim::update_moving_average(average, generator, 0.999);
#pragma once

#include "nn/module.h"

namespace tandem::optim {

// Each parameter of `average` becomes decay * itself + (1 - decay) * the
// model's. Buffers, such as batch norm's statistics, are copied.
void update_moving_average(nn::Module& average, const nn::Module& model,
                           double decay);

}  // namespace tandem::optim
