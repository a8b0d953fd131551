#include "nn/optim/lbfgs.h"

#include <algorithm>
#include <cmath>

#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/precision.h"
#include "tensor/fail.h"

namespace tandem::optim {
namespace {

double dot_product(const Tensor& a, const Tensor& b) {
  return (a * b).sum().item<double>();
}

double largest_size(const Tensor& x) { return x.abs().max().item<double>(); }

// The loss at `t` times a direction from the start, and its slope that way.
struct Probe {
  double t = 0, loss = 0;
  Tensor gradient;
  double slope = 0;
};

// The loss as a function of one vector, which is all the parameters.
class Objective {
 public:
  Objective(const Tensors& params, const std::function<double()>& closure,
            bool maximize)
      : params_(params), closure_(closure), maximize_(maximize) {}

  int64_t evaluations() const { return evaluations_; }

  Probe here() {
    ++evaluations_;
    const double loss = [&] {
      const GradModeGuard enabled(true);
      return closure_();
    }();
    Tensors parts;
    for (const Tensor& p : params_) {
      parts.push_back(widened(p.grad().defined() ? p.grad().reshape({p.numel()})
                                                 : p.new_zeros({p.numel()})));
    }
    return maximize_ ? Probe{0, -loss, -cat(parts)}
                     : Probe{0, loss, cat(parts)};
  }

  void move(double t, const Tensor& direction) const {
    int64_t start = 0;
    for (const Tensor& p : params_) {
      p.add_(direction.narrow(0, start, p.numel()).view_as(p) * t);
      start += p.numel();
    }
  }

  // Leaves the parameters as they were.
  Probe at(double t, const Tensor& direction) {
    Tensors before;
    for (const Tensor& p : params_) {
      before.push_back(p.clone());
    }
    move(t, direction);
    const Probe there = here();
    for (size_t i = 0; i < params_.size(); ++i) {
      params_[i].copy_(before[i]);
    }
    return {t, there.loss, there.gradient,
            dot_product(there.gradient, direction)};
  }

 private:
  const Tensors& params_;
  const std::function<double()>& closure_;
  bool maximize_;
  int64_t evaluations_ = 0;
};

// Where in [low, high] the cubic through two probes has its minimum.
double cubic_minimum(const Probe& a, const Probe& b, double low, double high) {
  const Probe &left = a.t <= b.t ? a : b, &right = a.t <= b.t ? b : a;
  const double bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t);
  const double root = std::sqrt(bend * bend - a.slope * b.slope);
  const double t = right.t - (right.t - left.t) * (right.slope + root - bend) /
                                 (right.slope - left.slope + 2 * root);
  return std::isnan(t) ? (low + high) / 2 : std::min(std::max(t, low), high);
}

// Finds a step that lowers the loss enough and flattens its slope enough.
class WolfeSearch {
 public:
  // It may evaluate the loss once, and then `budget` more times.
  WolfeSearch(Objective& objective, Probe start, Tensor direction,
              int64_t budget)
      : objective_(objective),
        start_(std::move(start)),
        direction_(std::move(direction)),
        budget_(budget) {}

  // Lengthens the step until it is good, or has passed one that is.
  Probe from(double t) {
    Probe last = start_, now = objective_.at(t, direction_);
    for (; spent_ < budget_; ++spent_) {
      if (falls_too_little(now) || (spent_ > 1 && now.loss >= last.loss)) {
        return zoom(last, now);
      }
      if (is_flat(now)) {
        return now;
      }
      if (now.slope >= 0) {
        return zoom(last, now);
      }
      t = cubic_minimum(last, now, now.t + (now.t - last.t) / 100, now.t * 10);
      last = std::exchange(now, objective_.at(t, direction_));
    }
    return start_.loss <= now.loss ? start_ : now;
  }

 private:
  bool falls_too_little(const Probe& p) const {
    return p.loss > start_.loss + 1e-4 * p.t * start_.slope;
  }
  bool is_flat(const Probe& p) const {
    return std::abs(p.slope) <= -0.9 * start_.slope;
  }

  // Narrows an interval that holds a good step. `best` is its lower end in
  // loss.
  Probe zoom(Probe best, Probe other) {
    if (!(best.loss <= other.loss)) {
      std::swap(best, other);
    }
    const double reach = largest_size(direction_);
    bool was_near_an_end = false;
    for (; spent_ < budget_ && std::abs(best.t - other.t) * reach >= 1e-9;
         ++spent_) {
      const double low = std::min(best.t, other.t),
                   high = std::max(best.t, other.t);
      const double margin = (high - low) / 10;
      double t = cubic_minimum(best, other, low, high);
      // Two trials in a row beside an end would barely shrink the interval.
      const double room = std::min(high - t, t - low);
      const bool is_pushed = room < margin && (was_near_an_end || room <= 0);
      was_near_an_end = room < margin && !is_pushed;
      if (is_pushed) {
        t = high - t < t - low ? high - margin : low + margin;
      }

      Probe now = objective_.at(t, direction_);
      if (falls_too_little(now) || now.loss >= best.loss) {
        other = now;
        if (other.loss < best.loss) {
          std::swap(best, other);
        }
      } else if (is_flat(now)) {
        return now;
      } else {
        if (now.slope * (other.t - best.t) >= 0) {
          other = best;
        }
        best = now;
      }
    }
    return best;
  }

  Objective& objective_;
  Probe start_;
  Tensor direction_;
  int64_t budget_, spent_ = 0;
};

// Adds the last move to the history, if the loss curved upwards along it.
void remember_move(LBFGSState& state, const Tensor& gradient,
                   int64_t history_size) {
  const Tensor change = gradient - state.prev_flat_grad,
               move = state.d * state.t;
  const double curvature = dot_product(change, move);
  if (!(curvature > 1e-10)) {
    return;
  }
  state.old_dirs.push_back(change);
  state.old_stps.push_back(move);
  state.ro.push_back(1 / curvature);
  state.h_diag = curvature / dot_product(change, change);
  while (std::ssize(state.ro) > history_size) {
    state.old_dirs.erase(state.old_dirs.begin());
    state.old_stps.erase(state.old_stps.begin());
    state.ro.erase(state.ro.begin());
  }
}

// Minus the gradient times the history's estimate of the inverse Hessian.
Tensor quasi_newton_direction(const LBFGSState& state, const Tensor& gradient) {
  Tensor direction = -gradient;
  Tensors shares(state.ro.size());
  for (size_t i = shares.size(); i-- > 0;) {
    shares[i] = (state.old_stps[i] * direction).sum() * state.ro[i];
    direction.sub_(state.old_dirs[i] * shares[i]);
  }
  direction.mul_(state.h_diag);
  for (size_t i = 0; i < shares.size(); ++i) {
    const Tensor back = (state.old_dirs[i] * direction).sum() * state.ro[i];
    direction.add_(state.old_stps[i] * (shares[i] - back));
  }
  return direction;
}

void check_lbfgs(const Tensors& params, const LBFGSState& state,
                 const LBFGSOptions& options) {
  if (params.empty()) {
    internal::fail("LBFGS: the list of parameters is empty");
  }
  if (!(options.lr >= 0) || options.history_size < 1) {
    internal::fail("LBFGS: lr ", options.lr,
                   " must not be negative, and history_size ",
                   options.history_size, " must be positive");
  }
  if (state.old_dirs.size() != state.ro.size() ||
      state.old_stps.size() != state.ro.size()) {
    internal::fail(
        "LBFGS: the state's old_dirs, old_stps and ro differ in length");
  }
}

}  // namespace

void lbfgs(const Tensors& params, const std::function<double()>& closure,
           LBFGSState& state, const LBFGSOptions& options) {
  check_lbfgs(params, state, options);
  const NoGradGuard no_grad;
  const int64_t max_eval =
      options.max_eval.value_or(options.max_iter + options.max_iter / 4);
  Objective objective(params, closure, options.maximize);
  Probe now = objective.here();
  for (int64_t turn = 1;
       turn <= options.max_iter &&
       !(largest_size(now.gradient) <= options.tolerance_grad);
       ++turn) {
    const bool is_first = ++state.n_iter == 1;
    if (!is_first) {
      remember_move(state, now.gradient, options.history_size);
    }
    state.d = quasi_newton_direction(state, now.gradient);
    state.t = options.lr;
    if (is_first) {  // Nothing is known yet of the loss's scale.
      state.t *= std::min(1.0, 1 / now.gradient.abs().sum().item<double>());
    }
    state.prev_flat_grad = now.gradient;
    state.prev_loss = now.loss;
    const double slope = dot_product(now.gradient, state.d);
    if (slope > -options.tolerance_change) {
      break;
    }

    const bool searches = options.line_search_fn == LineSearch::kStrongWolfe;
    if (searches) {
      now = WolfeSearch(objective, {0, now.loss, now.gradient, slope}, state.d,
                        max_eval - objective.evaluations())
                .from(state.t);
      state.t = now.t;
    }
    objective.move(state.t, state.d);
    if (!searches && turn < options.max_iter) {
      now = objective.here();
    }
    if (objective.evaluations() >= max_eval ||
        largest_size(state.d) * std::abs(state.t) <= options.tolerance_change ||
        std::abs(now.loss - state.prev_loss) < options.tolerance_change) {
      break;
    }
  }
  state.func_evals += objective.evaluations();
}

void LBFGS::zero_grad() {
  for (const Tensor& parameter : parameters_) {
    parameter.set_grad(Tensor());
  }
}

Tensor LBFGS::step(const std::function<Tensor()>& closure) {
  Tensor first;
  const auto read = [&] {
    const Tensor loss = closure();
    first = first.defined() ? first : loss;
    return loss.item<double>();
  };
  lbfgs(parameters_, read, state, options);
  return first;
}

}  // namespace tandem::optim
