// Adam (Kingma and Ba, 2015) and AdamW (Loshchilov and Hutter, 2019), as in
// torch.optim.
#pragma once

#include <utility>
#include <vector>

#include "nn/optim/optimizer.h"

namespace tandem::optim {

struct AdamOptions {
  double lr = 1e-3;
  std::pair<double, double> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool amsgrad = false;  // Divides by the largest mean square so far.
};

class Adam : public Optimizer {
 public:
  explicit Adam(std::vector<Tensor> parameters, const AdamOptions& options = {})
      : Adam("Adam", std::move(parameters), options, /*decouples=*/false) {}

 protected:
  Adam(const char* name, std::vector<Tensor> parameters,
       const AdamOptions& options, bool decouples = false);

  void update(const Update& update) const override;
  void update_decoupled(const Update& update) const;
};

struct AdamWOptions {
  double lr = 1e-3;
  std::pair<double, double> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0.01;
  bool amsgrad = false;
};

// Its decay shrinks the parameter itself, and stays out of the averages.
class AdamW : public Adam {
 public:
  explicit AdamW(std::vector<Tensor> parameters,
                 const AdamWOptions& options = {})
      : Adam("AdamW", std::move(parameters),
             {options.lr, options.betas, options.eps, options.weight_decay,
              options.amsgrad},
             /*decouples=*/true) {}

 private:
  void update(const Update& update) const override { update_decoupled(update); }
};

}  // namespace tandem::optim
