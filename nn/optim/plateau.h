// Lowers the learning rates when a metric has stopped improving.
//
//   optim::ReduceLROnPlateau schedule(optimizer, {.patience = 5});
//   ...
//   schedule.step(validation_loss);
#pragma once

#include <cstdint>
#include <vector>

#include "nn/optim/optimizer.h"

namespace tandem::optim {

enum class PlateauMode { kMin, kMax };
enum class ThresholdMode { kRel, kAbs };

struct ReduceLROnPlateauOptions {
  PlateauMode mode = PlateauMode::kMin;
  double factor = 0.1;
  int64_t patience = 10;    // Steps without improvement that it lets pass.
  double threshold = 1e-4;  // The least change that is an improvement.
  ThresholdMode threshold_mode = ThresholdMode::kRel;
  int64_t cooldown = 0;  // Steps after a reduction that do not count.
  double min_lr = 0;
  double eps = 1e-8;  // A smaller reduction is not made.
};

// What the schedule remembers of the metric.
struct PlateauWatch {
  // Takes the next value, and returns whether the rates should now fall.
  bool observe(double metric, const ReduceLROnPlateauOptions& options);

  double best;
  int64_t bad_steps = 0, cooling = 0;
};

// What `rate` then falls to.
double reduced_rate(double rate, const ReduceLROnPlateauOptions& options);

// It refers to its optimizer, which may be moved.
class ReduceLROnPlateau {
 public:
  explicit ReduceLROnPlateau(Optimizer& optimizer,
                             const ReduceLROnPlateauOptions& options = {});

  void step(double metric);
  void step(const Tensor& metric) { step(metric.item<double>()); }

  // "best", "num_bad_epochs" and "cooldown_counter", and the options. The rates
  // are in the optimizer's state. Of PyTorch's state only threshold_mode, which
  // is text, does not load.
  StateDict state_dict() const;
  void load_state_dict(const StateDict& state);

 private:
  BorrowedGroups optimizer_;
  ReduceLROnPlateauOptions options_;
  std::vector<double> min_rates_;  // Later groups have options_.min_lr.
  PlateauWatch watch_;
};

}  // namespace tandem::optim
