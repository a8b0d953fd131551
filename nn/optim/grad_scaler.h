// Loss scaling for float16, like torch.amp.GradScaler. Small gradients would
// underflow in that type, so the backward pass starts from a multiple of the
// loss. bfloat16 has float32's range, and needs none of this.
//
//   scaler.scale(loss).backward();
//   scaler.step(optimizer);
//   scaler.update();
#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "nn/optim/optimizer.h"

namespace tandem {

struct GradScalerOptions {
  double init_scale = 65536;
  double growth_factor = 2;
  double backoff_factor = 0.5;
  int64_t growth_interval = 2000;  // Good steps in a row before it grows.
  bool enabled = true;             // If not, step() only steps the optimizer.
};

class GradScaler {
 public:
  explicit GradScaler(const GradScalerOptions& options = {});

  Tensor scale(const Tensor& loss) const;

  // Divides the gradients by the scale. step() does so unless you have, as you
  // must before you clip them.
  void unscale_(optim::Optimizer& optimizer);

  // Steps, and returns true, unless a gradient is not finite. It has to read
  // that, which in a compiled function is a graph break.
  bool step(optim::Optimizer& optimizer);

  // Call it once, after all the optimizers' steps. It lowers the scale if one
  // was skipped. Call it after an error too: that ends a step that had begun,
  // and does nothing if none had.
  void update();

  double get_scale() const { return options_.enabled ? scale_ : 1; }

  // "scale", "_growth_tracker" and the three options of growth and backoff.
  StateDict state_dict() const;
  void load_state_dict(const StateDict& state);

 private:
  // An optimizer's progress since the last update().
  struct Progress {
    Tensor finite;  // Whether all of its gradients were.
    bool has_stepped = false;
  };

  void forget_failed_unscaling();

  GradScalerOptions options_;
  double scale_;
  int64_t good_steps_ = 0;
  std::map<const optim::Optimizer*, Progress> progress_;
};

namespace internal {

// Divides gradients by `scale`, and returns whether all are finite, as a 0-d
// tensor on `device` or on theirs.
Tensor unscale_gradients(const Tensors& gradients, double scale, Device device);

// The scale and the count of good steps in a row, after one more step.
std::pair<double, int64_t> next_scale(double scale, int64_t good_steps,
                                      bool was_good,
                                      const GradScalerOptions& options);

}  // namespace internal

namespace amp {
using tandem::GradScaler;
}  // namespace amp

}  // namespace tandem
