// What optimizers share. A parameter whose gradient is undefined is skipped
// altogether: no update, no weight decay, and no step counted.
#pragma once

#include <cstddef>
#include <vector>

#include "autograd/tensor.h"

namespace tandem::optim {

class Optimizer {
 public:
  Optimizer(Optimizer&&) noexcept = default;
  Optimizer& operator=(Optimizer&&) noexcept = default;
  virtual ~Optimizer() = default;

  void zero_grad();  // Leaves the gradients undefined.

  // Each parameter's update is one fused kernel, also in an eager program.
  void step();

  double lr() const { return lr_; }
  void set_lr(double lr);

 protected:
  // `name` must be a literal. It opens error messages.
  Optimizer(const char* name, std::vector<Tensor> parameters, double lr);

  // Called under no-grad, with the parameter's position in the list.
  virtual void update(size_t index, const Tensor& parameter,
                      const Tensor& gradient) = 0;

  size_t size() const { return parameters_.size(); }
  void check_not_negative(const char* option, double value) const;

 private:
  const char* name_;
  std::vector<Tensor> parameters_;
  double lr_ = 0;
};

}  // namespace tandem::optim
