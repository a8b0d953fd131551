// The formula of each named schedule.
#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "nn/optim/schedules.h"
#include "nn/optim/stored_numbers.h"
#include "tensor/fail.h"

namespace tandem::optim {
namespace {

using internal::fail;
using internal::Formula;
using internal::Numbers;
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

// An option that counts steps. One too large for a double to hold means never.
int64_t steps_in(const Numbers& options, const std::string& key) {
  return internal::as_whole("schedule", key,
                            std::clamp(options.at(key), -0x1p61, 0x1p61));
}

// Each step multiplies the rate by the change in `factor`. That ratio is
// infinite where the factor leaves 0.
Timetable chained(const Factor& factor, double floor = 0) {
  return [=](int64_t step) -> ScheduledStep {
    const double before = step == 0 ? 1 : factor(step - 1), now = factor(step);
    return {now, now == before ? 1 : now / before, floor};
  };
}

Timetable stairs(int64_t step_size, double gamma) {
  if (step_size < 1) {
    fail("StepLR: step_size must be positive, but is ", step_size);
  }
  return [=](int64_t step) -> ScheduledStep {
    const int64_t falls = step / step_size;
    return {std::pow(gamma, falls),
            step > 0 && step % step_size == 0 ? gamma : 1};
  };
}

Formula lambda_formula(const Factor& factor) {
  if (!factor) {
    fail("LambdaLR: the function is empty");
  }
  const Timetable at = [=](int64_t step) {
    return ScheduledStep{factor(step)};
  };
  return {"LambdaLR", {}, [=](const Numbers&) { return at; }};
}

Timetable step_lr(const Numbers& options) {
  return stairs(steps_in(options, "step_size"), options.at("gamma"));
}

Timetable exponential(const Numbers& options) {
  return stairs(1, options.at("gamma"));
}

// Over no steps it stays at its start, as PyTorch's does.
Timetable linear(const Numbers& options) {
  const int64_t total = steps_in(options, "total_iters");
  if (total < 0) {
    fail("LinearLR: total_iters must not be negative, but is ", total);
  }
  const double start = options.at("start_factor");
  const double end = total == 0 ? start : options.at("end_factor");
  return chained([=](int64_t step) {
    return std::lerp(start, end, progress(step, total));
  });
}

Timetable warm_cosine(const Numbers& options) {
  const int64_t warmup = steps_in(options, "warmup");
  const int64_t total = steps_in(options, "total");
  if (warmup < 0 || total < warmup) {
    fail("WarmupCosineLR: the warm-up must be 0 to the total of ", total,
         " steps, but is ", warmup);
  }
  return [=, end = options.at("end_factor")](int64_t step) -> ScheduledStep {
    if (step < warmup) {
      return {progress(step + 1, warmup)};
    }
    return {std::lerp(end, 1.0,
                      half_cosine(progress(step - warmup, total - warmup)))};
  };
}

// "milestones.N" is how often the rate falls at step N.
constexpr std::string_view kMilestones = "milestones.";

Formula multi_step_formula(const std::vector<int64_t>& milestones,
                           double gamma) {
  Numbers options{{"gamma", gamma}};
  for (const int64_t milestone : milestones) {
    ++options[absl::StrCat(kMilestones, milestone)];
  }
  const auto timetable = [](const Numbers& options) -> Timetable {
    std::map<int64_t, double> falls;
    for (const auto& [key, count] : options) {
      int64_t step = -1;
      if (key != "gamma" &&
          !absl::SimpleAtoi(key.substr(kMilestones.size()), &step)) {
        fail("MultiStepLR: the state's ", key, " is not at a whole step");
      }
      if (step >= 0) {
        falls[step] = count;
      }
    }
    return [=, gamma = options.at("gamma")](int64_t step) -> ScheduledStep {
      double passed = 0;
      for (const auto& [milestone, count] : falls) {
        passed += milestone <= step ? count : 0;
      }
      return {std::pow(gamma, passed),
              falls.contains(step) ? std::pow(gamma, falls.at(step)) : 1};
    };
  };
  return {"MultiStepLR", options, timetable, {std::string(kMilestones)}};
}

Timetable constant(const Numbers& options) {
  const double factor = options.at("factor");
  if (!(factor >= 0 && factor <= 1)) {
    fail("ConstantLR: factor must be between 0 and 1, but is ", factor);
  }
  // PyTorch's step 0 applies the factor, and only a later step can lift it.
  const int64_t total = steps_in(options, "total_iters");
  return chained(
      [=](int64_t step) { return step < total || total < 1 ? factor : 1; });
}

Timetable cosine(const Numbers& options) {
  const int64_t t_max = steps_in(options, "T_max");
  if (t_max < 1) {
    fail("CosineAnnealingLR: t_max must be positive, but is ", t_max);
  }
  return chained(
      [=](int64_t step) {
        return half_cosine(static_cast<double>(step % (2 * t_max)) / t_max);
      },
      options.at("eta_min"));
}

std::string phase_end(size_t phase) {
  return absl::StrCat("_schedule_phases.", phase, ".end_step");
}

Timetable one_cycle(const Numbers& options) {
  struct Corner {
    const char *rate, *momentum;  // Keys of a group's schedule_values.
    double step = 0;
  };
  std::vector<Corner> corners{{"initial_lr", "max_momentum"},
                              {"max_lr", "base_momentum"},
                              {"min_lr", "max_momentum"}};
  if (options.contains(phase_end(2))) {
    corners.insert(corners.end() - 1, {"initial_lr", "max_momentum"});
  }
  for (size_t i = 1; i < corners.size(); ++i) {
    if (!options.contains(phase_end(i - 1))) {
      fail("OneCycleLR: the state has no ", phase_end(i - 1));
    }
    corners[i].step = options.at(phase_end(i - 1));
  }
  return [=, total = steps_in(options, "total_steps"),
          is_linear = options.at("anneals_linearly") != 0,
          cycles = options.at("cycle_momentum") != 0](int64_t step) {
    if (step > total) {
      fail("OneCycleLR: step ", step, " is past its total_steps of ", total);
    }
    const auto to =
        std::find_if(corners.begin() + 1, corners.end() - 1,
                     [&](const Corner& corner) { return step <= corner.step; });
    const Corner& from = to[-1];
    const double part =
        to->step > from.step ? (step - from.step) / (to->step - from.step) : 1;
    const double gone = is_linear ? part : 1 - half_cosine(part);
    ScheduledStep now{.rate = {{from.rate, to->rate, gone}}};
    if (cycles) {
      now.momentum = {from.momentum, to->momentum, std::min(gone, 1.0)};
    }
    return now;
  };
}

// As in PyTorch, the bounds are kept with each group, and the phases here.
Formula one_cycle_formula(Optimizer& optimizer, double max_lr, int64_t total,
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
  const double low = max_lr / options.div_factor;
  for (auto& group : BorrowedGroups(optimizer)->groups) {
    group.schedule_values = {{"initial_lr", low},
                             {"max_lr", max_lr},
                             {"min_lr", low / options.final_div_factor},
                             {"max_momentum", options.max_momentum},
                             {"base_momentum", options.base_momentum}};
  }
  const double peak = options.pct_start * total - 1;
  Numbers numbers{
      {"total_steps", total},
      {"anneals_linearly", options.anneal_strategy == AnnealStrategy::kLinear},
      {"cycle_momentum", options.cycle_momentum},
      {phase_end(0), peak},
      {phase_end(options.three_phase ? 2 : 1), total - 1}};
  if (options.three_phase) {
    numbers[phase_end(1)] = 2 * peak;
  }
  return {"OneCycleLR", numbers, one_cycle, {"_schedule_phases."}};
}

std::string part_prefix(size_t part) {
  return absl::StrCat("_schedulers.", part, ".");
}

Timetable sequence(const std::vector<Formula>& parts, const Numbers& options) {
  std::vector<int64_t> milestones;
  std::vector<Timetable> timetables;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) {
      milestones.push_back(
          steps_in(options, absl::StrCat("_milestones.", i - 1)));
    }
    Numbers own;
    for (const auto& [key, value] : options) {
      if (const std::string prefix = part_prefix(i); key.starts_with(prefix)) {
        own[key.substr(prefix.size())] = value;
      }
    }
    timetables.push_back(parts[i].timetable(own));
  }
  if (!std::ranges::is_sorted(milestones) ||
      (!milestones.empty() && milestones[0] < 0)) {
    fail("SequentialLR: the milestones must rise from 0, but are ",
         Shape(milestones.begin(), milestones.end()));
  }
  return [=](int64_t step) {
    const size_t turn =
        std::ranges::upper_bound(milestones, step) - milestones.begin();
    const int64_t own_step = turn == 0 ? step : step - milestones[turn - 1];
    ScheduledStep now = timetables[turn](own_step);
    if (own_step == 0) {
      now.ratio = INFINITY;  // Start again from the first rate.
    }
    return now;
  };
}

}  // namespace

LambdaLR::LambdaLR(Optimizer& optimizer, const Factor& factor)
    : LRScheduler(lambda_formula(factor), optimizer) {}

StepLR::StepLR(Optimizer& optimizer, int64_t step_size, StepLROptions options)
    : LRScheduler({"StepLR",
                   {{"step_size", step_size}, {"gamma", options.gamma}},
                   step_lr},
                  optimizer) {}

LinearLR::LinearLR(Optimizer& optimizer, const LinearLROptions& options)
    : LRScheduler({"LinearLR",
                   {{"start_factor", options.start_factor},
                    {"end_factor", options.end_factor},
                    {"total_iters", options.total_iters}},
                   linear},
                  optimizer) {}

WarmupCosineLR::WarmupCosineLR(Optimizer& optimizer, int64_t warmup,
                               int64_t total, WarmupCosineLROptions options)
    : LRScheduler({"WarmupCosineLR",
                   {{"warmup", warmup},
                    {"total", total},
                    {"end_factor", options.end_factor}},
                   warm_cosine},
                  optimizer) {}

MultiStepLR::MultiStepLR(Optimizer& optimizer,
                         const std::vector<int64_t>& milestones,
                         StepLROptions options)
    : LRScheduler(multi_step_formula(milestones, options.gamma), optimizer) {}

ExponentialLR::ExponentialLR(Optimizer& optimizer, double gamma)
    : LRScheduler({"ExponentialLR", {{"gamma", gamma}}, exponential},
                  optimizer) {}

ConstantLR::ConstantLR(Optimizer& optimizer, ConstantLROptions options)
    : LRScheduler(
          {"ConstantLR",
           {{"factor", options.factor}, {"total_iters", options.total_iters}},
           constant},
          optimizer) {}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, int64_t t_max,
                                     CosineAnnealingLROptions options)
    : LRScheduler({"CosineAnnealingLR",
                   {{"T_max", t_max}, {"eta_min", options.eta_min}},
                   cosine},
                  optimizer) {}

OneCycleLR::OneCycleLR(Optimizer& optimizer, double max_lr, int64_t total_steps,
                       const OneCycleLROptions& options)
    : LRScheduler(one_cycle_formula(optimizer, max_lr, total_steps, options),
                  optimizer) {}

SequentialLR::SequentialLR(Optimizer& optimizer,
                           const std::vector<LRScheduler>& schedules,
                           const std::vector<int64_t>& milestones)
    : LRScheduler(joined(optimizer, schedules, milestones), optimizer) {}

Formula SequentialLR::joined(Optimizer& optimizer,
                             const std::vector<LRScheduler>& schedules,
                             const std::vector<int64_t>& milestones) {
  if (schedules.size() != milestones.size() + 1) {
    fail("SequentialLR: ", schedules.size(),
         " schedules need one milestone fewer, but got ",
         Shape(milestones.begin(), milestones.end()));
  }
  Formula all{"SequentialLR"};
  std::vector<Formula> parts;
  for (size_t i = 0; i < schedules.size(); ++i) {
    if (&*schedules[i].optimizer_ != &*BorrowedGroups(optimizer)) {
      fail("SequentialLR: schedule ", i, " was made for another optimizer");
    }
    if (i > 0) {
      all.options[absl::StrCat("_milestones.", i - 1)] = milestones[i - 1];
    }
    const Formula& part = parts.emplace_back(schedules[i].formula_);
    for (const auto& [key, value] : part.options) {
      all.options[part_prefix(i) + key] = value;
    }
    for (const std::string& start : part.lists) {
      all.lists.push_back(part_prefix(i) + start);
    }
  }
  all.timetable = [parts](const Numbers& options) {
    return sequence(parts, options);
  };
  return all;
}

}  // namespace tandem::optim
