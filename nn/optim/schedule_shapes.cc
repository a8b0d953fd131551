// The formula of each named schedule.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "nn/optim/schedules.h"
#include "tensor/fail.h"

namespace tandem::optim {
namespace {

using internal::fail;
using internal::ScheduledStep;
using internal::Timetable;
using Factor = std::function<double(int64_t)>;

// From 0 at step 0 to 1 at step `length`, and no further.
double progress(int64_t step, int64_t length) {
  return step >= length ? 1 : static_cast<double>(step) / length;
}

// From 1 at 0 down to 0 at 1.
double half_cosine(double part) {
  return (1 + std::cos(std::numbers::pi * part)) / 2;
}

Factor stairs(int64_t step_size, double gamma) {
  if (step_size < 1) {
    fail("StepLR: step_size must be positive, but is ", step_size);
  }
  return [=](int64_t step) {
    const int64_t falls = step / step_size;
    return std::pow(gamma, falls);
  };
}

Factor stair_ratios(int64_t step_size, double gamma) {
  return [=](int64_t step) {
    return step > 0 && step % step_size == 0 ? gamma : 1;
  };
}

Factor ramp(const LinearLROptions& options) {
  if (options.total_iters < 0) {
    fail("LinearLR: total_iters must not be negative, but is ",
         options.total_iters);
  }
  return [=](int64_t step) {
    return std::lerp(options.start_factor, options.end_factor,
                     progress(step, options.total_iters));
  };
}

// It is infinite where the factor leaves 0.
Factor ratios_of(const Factor& factor) {
  return [=](int64_t step) {
    const double before = step == 0 ? 1 : factor(step - 1);
    return factor(step) == before ? 1 : factor(step) / before;
  };
}

Factor warm_cosine(int64_t warmup, int64_t total, double end_factor) {
  if (warmup < 0 || total < warmup) {
    fail("WarmupCosineLR: the warm-up must be 0 to the total of ", total,
         " steps, but is ", warmup);
  }
  return [=](int64_t step) {
    if (step < warmup) {
      return progress(step + 1, warmup);
    }
    return std::lerp(end_factor, 1.0,
                     half_cosine(progress(step - warmup, total - warmup)));
  };
}

Timetable falls_at(const std::vector<int64_t>& milestones, double gamma) {
  return [=](int64_t step) -> ScheduledStep {
    const auto passed = std::ranges::count_if(
        milestones,
        [&](int64_t milestone) { return milestone >= 0 && milestone <= step; });
    return {std::pow(gamma, passed),
            std::pow(gamma, std::ranges::count(milestones, step))};
  };
}

Factor plateau(ConstantLROptions options) {
  if (!(options.factor >= 0 && options.factor <= 1)) {
    fail("ConstantLR: factor must be between 0 and 1, but is ", options.factor);
  }
  return [=](int64_t step) {
    return step < options.total_iters ? options.factor : 1;
  };
}

Timetable cosine(int64_t t_max, double eta_min) {
  if (t_max < 1 || t_max > INT64_MAX / 2) {
    fail("CosineAnnealingLR: t_max must be positive, but is ", t_max);
  }
  const Factor factor = [=](int64_t step) {
    return half_cosine(static_cast<double>(step % (2 * t_max)) / t_max);
  };
  return [=, ratio = ratios_of(factor)](int64_t step) -> ScheduledStep {
    return {factor(step), ratio(step), eta_min};
  };
}

Timetable one_cycle(double max_lr, int64_t total,
                    const OneCycleLROptions& options) {
  if (total < 1 || !(options.pct_start >= 0 && options.pct_start <= 1)) {
    fail("OneCycleLR: total_steps ", total, " must be positive, and pct_start ",
         options.pct_start, " between 0 and 1");
  }
  if (!std::isfinite(max_lr) || max_lr < 0 ||
      !(options.div_factor > 0 && options.final_div_factor > 0)) {
    fail("OneCycleLR: max_lr ", max_lr,
         " must be finite and not negative, and div_factor ",
         options.div_factor, " and final_div_factor ", options.final_div_factor,
         " positive");
  }
  struct Corner {
    double step, rate, momentum;
  };
  const double low = max_lr / options.div_factor;
  const double peak = options.pct_start * total - 1;
  std::vector<Corner> corners{{0, low, options.max_momentum},
                              {peak, max_lr, options.base_momentum}};
  if (options.three_phase) {
    corners.push_back({2 * peak, low, options.max_momentum});
  }
  corners.push_back(
      {total - 1.0, low / options.final_div_factor, options.max_momentum});
  return [=](int64_t step) {
    if (step > total) {
      fail("OneCycleLR: step ", step, " is past its total_steps of ", total);
    }
    const auto to =
        std::find_if(corners.begin() + 1, corners.end() - 1,
                     [&](const Corner& corner) { return step <= corner.step; });
    const Corner& from = to[-1];
    const double part =
        to->step > from.step ? (step - from.step) / (to->step - from.step) : 1;
    const double gone = options.anneal_strategy == AnnealStrategy::kCos
                            ? 1 - half_cosine(part)
                            : part;
    // The rates are absolute, so they are all floor.
    ScheduledStep now{
        .factor = 0,
        .floor = std::max(0.0, std::lerp(from.rate, to->rate, gone))};
    if (options.cycle_momentum) {
      now.momentum =
          std::lerp(from.momentum, to->momentum, std::min(gone, 1.0));
    }
    return now;
  };
}

}  // namespace

StepLR::StepLR(Optimizer& optimizer, int64_t step_size, StepLROptions options)
    : LambdaLR(optimizer, stairs(step_size, options.gamma),
               stair_ratios(step_size, options.gamma)) {}

LinearLR::LinearLR(Optimizer& optimizer, const LinearLROptions& options)
    : LambdaLR(optimizer, ramp(options), ratios_of(ramp(options))) {}

WarmupCosineLR::WarmupCosineLR(Optimizer& optimizer, int64_t warmup,
                               int64_t total, WarmupCosineLROptions options)
    : LambdaLR(optimizer, warm_cosine(warmup, total, options.end_factor)) {}

MultiStepLR::MultiStepLR(Optimizer& optimizer,
                         const std::vector<int64_t>& milestones,
                         StepLROptions options)
    : LambdaLR(falls_at(milestones, options.gamma), optimizer) {}

ExponentialLR::ExponentialLR(Optimizer& optimizer, double gamma)
    : LambdaLR(optimizer, stairs(1, gamma), stair_ratios(1, gamma)) {}

ConstantLR::ConstantLR(Optimizer& optimizer, ConstantLROptions options)
    : LambdaLR(optimizer, plateau(options), ratios_of(plateau(options))) {}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, int64_t t_max,
                                     CosineAnnealingLROptions options)
    : LambdaLR(cosine(t_max, options.eta_min), optimizer) {}

OneCycleLR::OneCycleLR(Optimizer& optimizer, double max_lr, int64_t total_steps,
                       const OneCycleLROptions& options)
    : LambdaLR(one_cycle(max_lr, total_steps, options), optimizer) {}

SequentialLR::SequentialLR(Optimizer& optimizer,
                           const std::vector<LambdaLR>& schedules,
                           const std::vector<int64_t>& milestones)
    : LambdaLR(joined(optimizer, schedules, milestones), optimizer) {}

Timetable SequentialLR::joined(const Optimizer& optimizer,
                               const std::vector<LambdaLR>& schedules,
                               const std::vector<int64_t>& milestones) {
  if (schedules.size() != milestones.size() + 1 ||
      !std::ranges::is_sorted(milestones) ||
      (!milestones.empty() && milestones[0] < 0)) {
    fail("SequentialLR: ", schedules.size(),
         " schedules need one milestone fewer, in rising order, but got ",
         Shape(milestones.begin(), milestones.end()));
  }
  for (size_t i = 0; i < schedules.size(); ++i) {
    if (schedules[i].optimizer_ != &optimizer) {
      fail("SequentialLR: schedule ", i, " was made for another optimizer");
    }
  }
  return [=](int64_t step) {
    const size_t turn =
        std::ranges::upper_bound(milestones, step) - milestones.begin();
    const int64_t own_step = turn == 0 ? step : step - milestones[turn - 1];
    ScheduledStep now = schedules[turn].timetable_(own_step);
    if (own_step == 0) {
      now.ratio = INFINITY;  // Start again from the first rate.
    }
    return now;
  };
}

}  // namespace tandem::optim
