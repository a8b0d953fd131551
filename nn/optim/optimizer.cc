#include "nn/optim/optimizer.h"

#include <cmath>
#include <utility>

#include "autograd/grad_mode.h"
#include "tensor/fail.h"
#include "tensor/recorder.h"

namespace tandem::optim {

Optimizer::Optimizer(const char* name, std::vector<Tensor> parameters,
                     double lr)
    : name_(name), parameters_(std::move(parameters)) {
  if (parameters_.empty()) {
    internal::fail(name_, ": the list of parameters is empty");
  }
  for (size_t i = 0; i < size(); ++i) {
    if (!parameters_[i].defined() || !parameters_[i].is_leaf()) {
      internal::fail(
          name_, ": parameter ", i,
          parameters_[i].defined() ? " is not a leaf" : " is undefined");
    }
  }
  set_lr(lr);
}

void Optimizer::zero_grad() {
  for (const Tensor& parameter : parameters_) {
    parameter.set_grad(Tensor());
  }
}

void Optimizer::step() {
  const NoGradGuard no_grad;
  internal::run_fused([&] {
    for (size_t i = 0; i < size(); ++i) {
      if (const Tensor gradient = parameters_[i].grad(); gradient.defined()) {
        update(i, parameters_[i], gradient);
      }
    }
  });
}

void Optimizer::set_lr(double lr) {
  check_not_negative("lr", lr);
  lr_ = lr;
}

void Optimizer::check_not_negative(const char* option, double value) const {
  if (!std::isfinite(value) || value < 0) {
    internal::fail(name_, ": ", option,
                   " must be finite and not negative, but is ", value);
  }
}

}  // namespace tandem::optim
