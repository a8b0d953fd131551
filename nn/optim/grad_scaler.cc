#include "nn/optim/grad_scaler.h"

#include <algorithm>
#include <cfloat>
#include <set>
#include <tuple>
#include <utility>

#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/precision.h"
#include "autograd/tape/tensor_impl.h"
#include "compiler/fusion.h"
#include "compiler/run/run_pure.h"
#include "nn/optim/stored_numbers.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::fail;

bool is_usable(double scale) { return scale >= FLT_MIN && scale <= FLT_MAX; }

// Zero times an infinity is a NaN, which then stays in `probe`.
void unscale(const Tensor& gradient, const Tensor& probe, Scalar inverse) {
  probe.add_((gradient.mul_(inverse) * 0).sum());
}

// Each once, though an optimizer may list a parameter twice.
Tensors gradients_of(const optim::Optimizer& optimizer) {
  Tensors gradients;
  std::set<const internal::TensorImpl*> seen;
  for (const Tensor& parameter : optimizer.parameters()) {
    if (parameter.grad().defined() &&
        seen.insert(&internal::impl(parameter)).second) {
      if (parameter.dtype() == DType::kFloat16) {
        fail("GradScaler: the gradient of a float16 parameter ",
             parameter.shape(),
             " would underflow again; keep parameters in float32, and use an "
             "AutocastGuard");
      }
      gradients.push_back(parameter.grad());
    }
  }
  return gradients;
}

}  // namespace

Tensor internal::unscale_gradients(const Tensors& gradients, double scale,
                                   Device device) {
  const NoGradGuard no_grad;
  Tensor finite;
  fused([&] {
    Tensor probe = zeros({}, {DType::kFloat32, device});
    for (const Tensor& gradient : gradients) {
      probe = probe.to(gradient.device());
      run_pure(unscale, gradient, probe, 1 / scale);
    }
    finite = probe == 0;
  });
  return finite;
}

std::pair<double, int64_t> internal::next_scale(
    double scale, int64_t good_steps, bool was_good,
    const GradScalerOptions& options) {
  good_steps = was_good ? good_steps + 1 : 0;
  double next = was_good ? scale : scale * options.backoff_factor;
  if (good_steps >= options.growth_interval) {
    next *= options.growth_factor;
    good_steps = 0;
  }
  return {is_usable(next) ? next : scale, good_steps};
}

GradScaler::GradScaler(const GradScalerOptions& options)
    : options_(options), scale_(options.init_scale) {
  if (!is_usable(scale_) || !(options.growth_factor > 1) ||
      !(options.backoff_factor > 0 && options.backoff_factor < 1) ||
      options.growth_interval < 1) {
    fail(
        "GradScaler: needs a positive init_scale that float32 holds, a "
        "growth_factor above 1, a backoff_factor between 0 and 1 and a "
        "positive growth_interval, but got ",
        scale_, ", ", options.growth_factor, ", ", options.backoff_factor,
        " and ", options.growth_interval);
  }
}

Tensor GradScaler::scale(const Tensor& loss) const {
  return options_.enabled ? widened(loss) * scale_ : loss;
}

// If a compiled call fails, the unscaling that it recorded never happened.
void GradScaler::forget_failed_unscaling() {
  std::erase_if(progress_, [](const auto& entry) {
    return internal::array_of(entry.second.finite).storage()->failed();
  });
}

void GradScaler::unscale_(optim::Optimizer& optimizer) {
  if (!options_.enabled) {
    return;
  }
  forget_failed_unscaling();
  if (progress_.contains(&optimizer)) {
    fail(
        "GradScaler: this optimizer's gradients have been unscaled already; "
        "call update() after step()");
  }
  const Tensor finite = internal::unscale_gradients(
      gradients_of(optimizer), scale_, optimizer.parameters()[0].device());
  progress_[&optimizer] = {finite};
}

bool GradScaler::step(optim::Optimizer& optimizer) {
  if (options_.enabled) {
    forget_failed_unscaling();
    if (!progress_.contains(&optimizer)) {
      unscale_(optimizer);
    }
    Progress& progress = progress_.at(&optimizer);
    if (progress.has_stepped) {
      fail("GradScaler: step() has had this optimizer already; call update()");
    }
    progress.finite =
        progress.finite.to(Device::cpu());  // Spares update() a wait.
    const bool is_finite = progress.finite.item<bool>();
    progress.has_stepped = true;
    if (!is_finite) {
      return false;
    }
  }
  optimizer.step();
  return true;
}

void GradScaler::update() {
  forget_failed_unscaling();
  if (progress_.empty()) {
    return;
  }
  const bool was_good = std::ranges::all_of(progress_, [](const auto& entry) {
    return entry.second.finite.template item<bool>();
  });
  progress_.clear();
  std::tie(scale_, good_steps_) =
      internal::next_scale(scale_, good_steps_, was_good, options_);
}

StateDict GradScaler::state_dict() const {
  StateDict state{{"_growth_tracker", tensor(good_steps_)},
                  {"growth_interval", tensor(options_.growth_interval)}};
  internal::store_numbers(state, "",
                          {{"scale", scale_},
                           {"growth_factor", options_.growth_factor},
                           {"backoff_factor", options_.backoff_factor}});
  return state;
}

void GradScaler::load_state_dict(const StateDict& state) {
  if (state.empty() && !options_.enabled) {
    return;  // As PyTorch saves a scaler that is not enabled.
  }
  internal::StoredNumbers stored("GradScaler", state);
  GradScalerOptions options = options_;
  options.init_scale = stored.take("scale");
  if (!is_usable(options.init_scale)) {
    fail("GradScaler: the scale ", options.init_scale, " is out of range");
  }
  stored.take_into("growth_factor", options.growth_factor);
  stored.take_into("backoff_factor", options.backoff_factor);
  stored.take_into("growth_interval", options.growth_interval);
  GradScaler loaded(options);
  loaded.good_steps_ = stored.take_count("_growth_tracker");
  stored.refuse_the_rest();
  *this = std::move(loaded);
}

}  // namespace tandem
