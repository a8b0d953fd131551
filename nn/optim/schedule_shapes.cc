// The formula of each named schedule.
#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <stdexcept>

#include "absl/functional/function_ref.h"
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

// From 0 at step 0 to 1 at step `length`, and no further.
double progress(double step, double length) {
  return step >= length ? 1 : step / length;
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

// Multiplies the rate by the change in `factor` since the step before. That
// ratio is infinite where the factor leaves 0.
ScheduledStep chained(int64_t step, absl::FunctionRef<double(int64_t)> factor,
                      double floor = 0) {
  const double before = step == 0 ? 1 : factor(step - 1), now = factor(step);
  return {now, now == before ? 1 : now / before, floor};
}

// As in PyTorch, an `end` that is a fraction stops the chain short of it.
ScheduledStep chained_until(double end, int64_t step,
                            absl::FunctionRef<double(int64_t)> factor) {
  return step > end ? ScheduledStep{factor(step), 1} : chained(step, factor);
}

// ExponentialLR is this with no step_size.
ScheduledStep stairs(const Numbers& options, int64_t step) {
  const int64_t size =
      options.contains("step_size") ? steps_in(options, "step_size") : 1;
  if (size < 1) {
    fail("StepLR: step_size must be positive, but is ", size);
  }
  const double gamma = options.at("gamma");
  const int64_t falls = step / size;
  return {std::pow(gamma, falls), step > 0 && step % size == 0 ? gamma : 1};
}

// Over no steps it stays at its start, as PyTorch's does.
ScheduledStep linear(const Numbers& options, int64_t step) {
  const double total = options.at("total_iters");
  if (!(total >= 0)) {
    fail("LinearLR: total_iters must not be negative, but is ", total);
  }
  const double start = options.at("start_factor");
  const double end = total == 0 ? start : options.at("end_factor");
  return chained_until(total, step, [&](int64_t i) {
    return std::lerp(start, end, progress(i, total));
  });
}

ScheduledStep warmup_cosine(const Numbers& options, int64_t step) {
  const int64_t warmup = steps_in(options, "warmup");
  const int64_t total = steps_in(options, "total");
  if (warmup < 0 || total < warmup) {
    fail("WarmupCosineLR: the warm-up must be 0 to the total of ", total,
         " steps, but is ", warmup);
  }
  if (step < warmup) {
    return {progress(step + 1, warmup)};
  }
  return {std::lerp(options.at("end_factor"), 1.0,
                    half_cosine(progress(step - warmup, total - warmup)))};
}

// "milestones.N" is how often the rate falls at step N.
constexpr std::string_view kMilestones = "milestones.";

ScheduledStep multi_step(const Numbers& options, int64_t step) {
  double falls_so_far = 0, falls_now = 0;
  for (const auto& [key, count] : options) {
    int64_t milestone = -1;
    if (key.starts_with(kMilestones) &&
        !absl::SimpleAtoi(key.substr(kMilestones.size()), &milestone)) {
      fail("MultiStepLR: the state's ", key, " is not at a whole step");
    }
    falls_so_far += milestone >= 0 && milestone <= step ? count : 0;
    falls_now += milestone == step ? count : 0;
  }
  const double gamma = options.at("gamma");
  return {std::pow(gamma, falls_so_far), std::pow(gamma, falls_now)};
}

Formula multi_step_formula(const std::vector<int64_t>& milestones,
                           double gamma) {
  Numbers options{{"gamma", gamma}};
  for (const int64_t milestone : milestones) {
    ++options[absl::StrCat(kMilestones, milestone)];
  }
  return {"MultiStepLR", options, multi_step, {std::string(kMilestones)}};
}

ScheduledStep constant(const Numbers& options, int64_t step) {
  const double factor = options.at("factor");
  if (!(factor >= 0 && factor <= 1)) {
    fail("ConstantLR: factor must be between 0 and 1, but is ", factor);
  }
  // PyTorch's step 0 applies the factor, and only a later step can lift it.
  const int64_t total = steps_in(options, "total_iters");
  return chained(
      step, [&](int64_t i) { return i < total || total < 1 ? factor : 1; });
}

ScheduledStep cosine(const Numbers& options, int64_t step) {
  const double t_max = options.at("T_max");
  if (!(t_max > 0)) {
    fail("CosineAnnealingLR: t_max must be positive, but is ", t_max);
  }
  const auto factor = [&](int64_t i) {
    return half_cosine(std::fmod(i, 2 * t_max) / t_max);
  };
  return chained(step, factor, options.at("eta_min"));
}

ScheduledStep polynomial(const Numbers& options, int64_t step) {
  const double total = options.at("total_iters");
  if (!(total > 0)) {
    fail("PolynomialLR: total_iters must be positive, but is ", total);
  }
  return chained_until(total, step, [&](int64_t i) {
    return std::pow(1 - progress(i, total), options.at("power"));
  });
}

// A caller that steps by fractions gives its own place, as T_cur of T_i.
ScheduledStep warm_restarts(const Numbers& options, int64_t step) {
  const auto [place, length] =
      options.contains("T_cur")
          ? std::pair(options.at("T_cur"), options.at("T_i"))
          : internal::restart_period(steps_in(options, "T_0"),
                                     steps_in(options, "T_mult"), step);
  return {half_cosine(place / length), std::nullopt, options.at("eta_min")};
}

// Each cycle scales the peaks by "cycle_decay", and each step by "step_decay".
ScheduledStep cyclic(const Numbers& options, int64_t step) {
  const double size = options.at("total_size"), up = options.at("step_ratio");
  if (!(size > 0 && up > 0 && up <= 1)) {
    fail("CyclicLR: a cycle must have steps up, and no fewer than 0 down");
  }
  const double cycles = std::floor(step / size), part = step / size - cycles;
  const double height = (part <= up ? part / up : (1 - part) / (1 - up)) *
                        std::pow(options.at("cycle_decay"), cycles) *
                        std::pow(options.at("step_decay"), step) *
                        options.at("scale");
  ScheduledStep now{.rate = {{"initial_lr", "max_lr", height}}};
  if (options.at("cycle_momentum") != 0) {
    now.momentum = {"max_momentum", "base_momentum", height};
  }
  return now;
}

Formula cyclic_formula(Optimizer& optimizer, double base_lr, double max_lr,
                       const CyclicLROptions& options) {
  for (auto& group : BorrowedGroups(optimizer)->groups) {
    group.schedule_values = {{"initial_lr", base_lr},
                             {"max_lr", max_lr},
                             {"max_momentum", options.max_momentum},
                             {"base_momentum", options.base_momentum}};
  }
  const double up = options.step_size_up;
  const double size =
      up + options.step_size_down.value_or(options.step_size_up);
  return {"CyclicLR",
          {{"total_size", size},
           {"step_ratio", up / size},
           {"scale", 1},
           {"cycle_decay", options.mode == CyclicMode::kTriangular2 ? 0.5 : 1},
           {"step_decay",
            options.mode == CyclicMode::kExpRange ? options.gamma : 1},
           {"cycle_momentum", options.cycle_momentum}},
          cyclic};
}

std::string phase_end(size_t phase) {
  return absl::StrCat("_schedule_phases.", phase, ".end_step");
}

ScheduledStep one_cycle(const Numbers& options, int64_t step) {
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
  if (const int64_t total = steps_in(options, "total_steps"); step > total) {
    fail("OneCycleLR: step ", step, " is past its total_steps of ", total);
  }
  const auto to =
      std::find_if(corners.begin() + 1, corners.end() - 1,
                   [&](const Corner& corner) { return step <= corner.step; });
  const Corner& from = to[-1];
  const double part =
      to->step > from.step ? (step - from.step) / (to->step - from.step) : 1;
  const double gone =
      options.at("anneals_linearly") != 0 ? part : 1 - half_cosine(part);
  ScheduledStep now{.rate = {{from.rate, to->rate, gone}}};
  if (options.at("cycle_momentum") != 0) {
    now.momentum = {from.momentum, to->momentum, std::min(gone, 1.0)};
  }
  return now;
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

ScheduledStep sequence(std::vector<Formula> parts, const Numbers& options,
                       int64_t step) {
  std::vector<int64_t> milestones;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) {
      milestones.push_back(
          steps_in(options, absl::StrCat("_milestones.", i - 1)));
    }
    const std::string prefix = part_prefix(i);
    parts[i].options.clear();
    for (const auto& [key, value] : options) {
      if (key.starts_with(prefix)) {
        parts[i].options[key.substr(prefix.size())] = value;
      }
    }
    if (!parts[i].options.empty()) {
      parts[i].at(0);  // Checks them.
    }
  }
  if (!std::ranges::is_sorted(milestones) ||
      (!milestones.empty() && milestones[0] < 0)) {
    fail("SequentialLR: the milestones must rise from 0, but are ",
         Shape(milestones.begin(), milestones.end()));
  }
  const size_t turn =
      std::ranges::upper_bound(milestones, step) - milestones.begin();
  const int64_t own_step = turn == 0 ? step : step - milestones[turn - 1];
  ScheduledStep now = parts[turn].at(own_step);
  if (own_step == 0) {
    now.ratio = INFINITY;  // Start again from the first rate.
  }
  return now;
}

}  // namespace

LambdaLR::LambdaLR(Optimizer& optimizer,
                   const std::function<double(int64_t)>& factor)
    : LRScheduler({"LambdaLR",
                   {},
                   [factor](const Numbers&, int64_t step) {
                     if (!factor) {
                       fail("LambdaLR: the function is empty");
                     }
                     return ScheduledStep{factor(step)};
                   }},
                  optimizer) {}

StepLR::StepLR(Optimizer& optimizer, int64_t step_size, StepLROptions options)
    : LRScheduler({"StepLR",
                   {{"step_size", step_size}, {"gamma", options.gamma}},
                   stairs},
                  optimizer) {}

LinearLR::LinearLR(Optimizer& optimizer, const LinearLROptions& options)
    : LRScheduler({"LinearLR",
                   {{"start_factor", options.start_factor},
                    {"end_factor", options.end_factor},
                    {"total_iters", options.total_iters}},
                   linear},
                  optimizer) {}

PolynomialLR::PolynomialLR(Optimizer& optimizer, PolynomialLROptions options)
    : LRScheduler(
          {"PolynomialLR",
           {{"total_iters", options.total_iters}, {"power", options.power}},
           polynomial},
          optimizer) {}

CosineAnnealingWarmRestarts::CosineAnnealingWarmRestarts(
    Optimizer& optimizer, int64_t t_0,
    CosineAnnealingWarmRestartsOptions options)
    : LRScheduler({"CosineAnnealingWarmRestarts",
                   {{"T_0", t_0},
                    {"T_mult", options.t_mult},
                    {"eta_min", options.eta_min}},
                   warm_restarts},
                  optimizer) {}

CyclicLR::CyclicLR(Optimizer& optimizer, double base_lr, double max_lr,
                   const CyclicLROptions& options)
    : LRScheduler(cyclic_formula(optimizer, base_lr, max_lr, options),
                  optimizer) {}

WarmupCosineLR::WarmupCosineLR(Optimizer& optimizer, int64_t warmup,
                               int64_t total, WarmupCosineLROptions options)
    : LRScheduler({"WarmupCosineLR",
                   {{"warmup", warmup},
                    {"total", total},
                    {"end_factor", options.end_factor}},
                   warmup_cosine},
                  optimizer) {}

MultiStepLR::MultiStepLR(Optimizer& optimizer,
                         const std::vector<int64_t>& milestones,
                         StepLROptions options)
    : LRScheduler(multi_step_formula(milestones, options.gamma), optimizer) {}

ExponentialLR::ExponentialLR(Optimizer& optimizer, double gamma)
    : LRScheduler({"ExponentialLR", {{"gamma", gamma}}, stairs}, optimizer) {}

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
  all.function = [parts](const Numbers& options, int64_t step) {
    return sequence(parts, options, step);
  };
  return all;
}

}  // namespace tandem::optim

namespace tandem::internal {

double ScheduledStep::Between::among(const Numbers& values) const {
  if (!values.contains(from) || !values.contains(to)) {
    fail("schedule: a group of the optimizer has no ", from, " or no ", to);
  }
  return std::max(0.0, std::lerp(values.at(from), values.at(to), part));
}

std::pair<double, double> restart_period(int64_t t_0, int64_t t_mult,
                                         double epoch) {
  if (t_0 < 1 || t_mult < 1 || !(epoch >= 0 && std::isfinite(epoch))) {
    fail("CosineAnnealingWarmRestarts: t_0 ", t_0, " and t_mult ", t_mult,
         " must be positive, and the epoch ", epoch, " not negative");
  }
  double length = t_0;
  while (t_mult > 1 && epoch >= length) {
    epoch -= length;
    length *= t_mult;
  }
  return {std::fmod(epoch, length), length};
}

ScheduledStep named_schedule_at(std::string_view name, const Numbers& options,
                                int64_t step) try {
  static const std::map<std::string_view,
                        ScheduledStep (*)(const Numbers&, int64_t)>
      kFormulas{{"StepLR", optim::stairs},
                {"ExponentialLR", optim::stairs},
                {"MultiStepLR", optim::multi_step},
                {"ConstantLR", optim::constant},
                {"LinearLR", optim::linear},
                {"PolynomialLR", optim::polynomial},
                {"CosineAnnealingLR", optim::cosine},
                {"CosineAnnealingWarmRestarts", optim::warm_restarts},
                {"CyclicLR", optim::cyclic},
                {"OneCycleLR", optim::one_cycle}};
  if (step < 0) {
    fail(name, ": the step must not be negative, but is ", step);
  }
  return kFormulas.at(name)(options, step);
} catch (const std::out_of_range&) {
  fail(name, ": an option is missing, or is not a number");
}

}  // namespace tandem::internal
