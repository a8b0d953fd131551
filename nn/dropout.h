// Dropout: zeroes with probability `p`, and scales the rest by 1 / (1 - p).
#pragma once

#include "nn/module.h"

namespace tandem::nn {

Tensor dropout(const Tensor& input, double p = 0.5, bool training = true);

// Drops whole channels of [N, C, ...].
Tensor dropout2d(const Tensor& input, double p = 0.5, bool training = true);

// The same for [N, C, L] and [N, C, D, H, W]. N may be left out.
Tensor dropout1d(const Tensor& input, double p = 0.5, bool training = true);
Tensor dropout3d(const Tensor& input, double p = 0.5, bool training = true);

class Dropout : public Layer {
 public:
  explicit Dropout(double p = 0.5);
  Tensor forward(const Tensor& input) const override {
    return dropout(input, p_, is_training());
  }
  double p() const { return p_; }

 private:
  double p_;
};

class Dropout2d : public Layer {
 public:
  explicit Dropout2d(double p = 0.5);
  Tensor forward(const Tensor& input) const override {
    return dropout2d(input, p_, is_training());
  }
  double p() const { return p_; }

 private:
  double p_;
};

}  // namespace tandem::nn
