// Limited-memory BFGS (Nocedal and Wright, 2006, algorithms 7.4, 3.5 and 3.6),
// as torch.optim.LBFGS. A step evaluates the loss many times:
//
//   optim::LBFGS optimizer(model.parameters());
//   optimizer.step([&] {
//     optimizer.zero_grad();
//     const Tensor loss = nn::mse_loss(model(x), y);
//     loss.backward();
//     return loss;
//   });
//
// It branches on what it reads, so compile the closure and not the step.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "autograd/tensor.h"

namespace tandem::optim {

enum class LineSearch { kNone, kStrongWolfe };

struct LBFGSOptions {
  double lr = 1;
  int64_t max_iter = 20;            // In one step.
  std::optional<int64_t> max_eval;  // By default, a quarter more.
  double tolerance_grad = 1e-7;
  double tolerance_change = 1e-9;
  int64_t history_size = 100;
  LineSearch line_search_fn = LineSearch::kNone;
  bool maximize = false;
};

// Under PyTorch's names. Its tensors are vectors over all the parameters.
struct LBFGSState {
  int64_t func_evals = 0, n_iter = 0;
  Tensor d;      // The last direction,
  double t = 0;  // and the multiple of it that was taken.
  // The changes of the gradient, the moves that caused them, and the
  // reciprocals of their dot products. The oldest come first.
  Tensors old_dirs, old_stps;
  std::vector<double> ro;
  double h_diag =
      1;  // The first guess of the inverse Hessian, a multiple of I.
  Tensor prev_flat_grad;
  double prev_loss = 0;
};

// One step. `closure` sets the parameters' gradients, and returns the loss.
void lbfgs(const Tensors& params, const std::function<double()>& closure,
           LBFGSState& state, const LBFGSOptions& options = {});

// It has one group of parameters, and takes no schedule.
class LBFGS {
 public:
  explicit LBFGS(Tensors parameters, const LBFGSOptions& options = {})
      : options(options), parameters_(std::move(parameters)) {}

  void zero_grad();
  // Returns the first of the closure's losses.
  Tensor step(const std::function<Tensor()>& closure);

  LBFGSOptions options;
  LBFGSState state;

 private:
  Tensors parameters_;
};

}  // namespace tandem::optim
