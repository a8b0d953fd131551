#include "nn/optim/by_name.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/precision.h"
#include "autograd/tape/tensor_impl.h"
#include "compiler/fusion.h"
#include "nn/optim/adagrad.h"
#include "nn/optim/adam.h"
#include "nn/optim/adam_variants.h"
#include "nn/optim/grad_scaler.h"
#include "nn/optim/lbfgs.h"
#include "nn/optim/plateau.h"
#include "nn/optim/rmsprop.h"
#include "nn/optim/schedules.h"
#include "nn/optim/sgd.h"
#include "nn/optim/stored_numbers.h"
#include "tensor/fail.h"
#include "tensor/runtime/recorder.h"

namespace tandem::internal {
namespace {

Tensor number_in_host_memory(float value) {
  const auto number = std::make_shared<float>(value);
  return from_blob(number.get(), {}, number);
}

// Makes `step` a count that the host can write, and returns its memory.
float* writable_count(Tensor& step) {
  if (!step.defined()) {
    step = number_in_host_memory(0);
  } else if (!array_of(step).storage()->is_shared() ||
             step.dtype() != DType::kFloat32 || !step.device().is_cpu() ||
             step.dim() != 0) {
    step = number_in_host_memory(step.item<float>());
  }
  // A recording has copied whatever it read of shared memory, so it need not
  // run first, as it would for data_ptr().
  return static_cast<float*>(array_of(step).data());
}

double number_at(const Numbers& numbers, const std::string& key) {
  const auto found = numbers.find(key);
  if (found == numbers.end()) {
    fail(key, " is missing, or is not a number");
  }
  return found->second;
}

double number_or(const Numbers& numbers, const std::string& key,
                 double fallback) {
  const auto found = numbers.find(key);
  return found != numbers.end() ? found->second : fallback;
}

int64_t count_at(const Numbers& numbers, const std::string& key) {
  return as_whole(
      "optim", key,
      std::clamp(std::floor(number_at(numbers, key)), -0x1p61, 0x1p61));
}

}  // namespace

UpdateRule::UpdateRule(const optim::Optimizer& example)
    : name_(example.groups().name),
      options_(example.groups().options),
      update_(example.update_) {
  for (const auto& average : example.averages_) {
    state_keys_.push_back(average.name);
  }
  if (name_ != "SGD") {
    state_keys_.emplace_back("step");
  }
}

const UpdateRule& UpdateRule::named(std::string_view name) {
  static const auto* const kRules = [] {
    const Tensors one{number_in_host_memory(0)};
    return new std::vector{
        UpdateRule(optim::Adam(one)),    UpdateRule(optim::AdamW(one)),
        UpdateRule(optim::SGD(one)),     UpdateRule(optim::RMSprop(one)),
        UpdateRule(optim::Adagrad(one)), UpdateRule(optim::Adadelta(one)),
        UpdateRule(optim::Adamax(one)),  UpdateRule(optim::NAdam(one)),
        UpdateRule(optim::RAdam(one))};
  }();
  for (const UpdateRule& rule : *kRules) {
    if (rule.name_ == name) {
      return rule;
    }
  }
  fail("there is no optimizer named ", name);
}

void UpdateRule::step(Lookup group,
                      absl::FunctionRef<void(Update)> work) const {
  if (group("differentiable").value_or(0) != 0) {
    fail(name_, ": Tandem does not support differentiable=True");
  }
  std::vector<double> options;
  options.reserve(options_.size());
  for (const OptimizerOption& option : options_) {
    const std::optional<double> given = group(option.key);
    if (!given && option.range != OptimizerOption::kFlag) {
      fail(name_, ": the option ", option.key,
           " is missing, or is not a number");
    }
    options.push_back(given.value_or(option.value));
  }
  const NoGradGuard no_grad;
  const AutocastGuard off(DType::kFloat32);
  fused([&] {
    work([&](const Tensor& parameter, Tensors& state) {
      update(parameter, state, options);
    });
  });
}

void UpdateRule::update(const Tensor& parameter, Tensors& state,
                        std::span<const double> options) const {
  const Tensor gradient = parameter.grad();
  if (!gradient.defined()) {
    return;
  }
  float* count =
      state_keys_.back() == "step" ? writable_count(state.back()) : nullptr;
  int64_t steps =
      count != nullptr ? as_whole("optimizer", state_keys_.back(), *count) : 0;
  update_({{&parameter, 1},
           {&gradient, 1},
           state,
           {&steps, 1},
           options,
           /*is_first=*/false});
  if (count == nullptr) {
    return;
  }
  *count = static_cast<float>(steps);
  if (const auto& storage = array_of(parameter).storage(); storage->pending()) {
    current_recorder()->undo_if_lost(storage, [count, owner = state.back()] {
      *count = std::max(*count - 1, 0.0F);
    });
  }
}

LBFGSFields step_lbfgs(const Tensors& params,
                       const std::function<double()>& closure,
                       const LBFGSFields& state, const Numbers& group) {
  const auto& [evals, iterations, d, t, changes, moves, ro, h_diag, gradient,
               loss] = state;
  optim::LBFGSState s{
      evals, iterations, d.value_or(Tensor()),        t,   changes, moves,
      ro,    h_diag,     gradient.value_or(Tensor()), loss};
  optim::lbfgs(
      params, closure, s,
      {number_at(group, "lr"), count_at(group, "max_iter"),
       count_at(group, "max_eval"), number_at(group, "tolerance_grad"),
       number_at(group, "tolerance_change"), count_at(group, "history_size"),
       group.contains("line_search_fn=strong_wolfe")
           ? optim::LineSearch::kStrongWolfe
           : optim::LineSearch::kNone,
       number_or(group, "maximize", 0) != 0});
  return {s.func_evals,     s.n_iter,   s.d,  s.t,
          s.old_dirs,       s.old_stps, s.ro, s.h_diag,
          s.prev_flat_grad, s.prev_loss};
}

std::pair<double, std::optional<double>> scheduled(const std::string& name,
                                                   Numbers numbers,
                                                   int64_t group, bool chains) {
  for (const auto& [list, key] : {std::pair("base_lrs.", "initial_lr"),
                                  {"max_lrs.", "max_lr"},
                                  {"max_momentums.", "max_momentum"},
                                  {"base_momentums.", "base_momentum"}}) {
    if (const auto own = numbers.find(list + std::to_string(group));
        own != numbers.end()) {
      numbers[key] = own->second;
    }
  }
  // A scale of the caller's own takes the place of CyclicLR's mode.
  const bool has_mode = numbers.emplace("scale", 1).second;
  numbers["cycle_decay"] =
      has_mode && numbers.contains("mode=triangular2") ? 0.5 : 1;
  numbers["step_decay"] = has_mode && numbers.contains("mode=exp_range")
                              ? number_at(numbers, "gamma")
                              : 1;
  numbers["anneals_linearly"] =
      number_or(numbers, "_anneal_func_type=linear", 0);

  const ScheduledStep now =
      named_schedule_at(name, numbers, count_at(numbers, "last_epoch"));
  if (now.rate) {
    return {now.rate->among(numbers),
            now.momentum ? std::optional(now.momentum->among(numbers))
                         : std::nullopt};
  }
  const double rate = number_at(numbers, "lr");
  // As in PyTorch, only those that change by jumps make a step when they
  // resume.
  if (chains && now.ratio && number_or(numbers, "_is_initial", 0) != 0 &&
      number_at(numbers, "last_epoch") > 0 && !name.ends_with("StepLR") &&
      name != "ConstantLR") {
    return {rate, std::nullopt};
  }
  if (chains && now.ratio && !std::isinf(*now.ratio)) {
    return {now.floor + (rate - now.floor) * *now.ratio, std::nullopt};
  }
  // Where the factor leaves 0, the rate in force is the one that it rises from.
  const double from = chains && now.ratio ? rate : now.floor;
  return {from + (number_at(numbers, "initial_lr") - now.floor) * now.factor,
          std::nullopt};
}

std::pair<double, double> step_restarts(const Numbers& state,
                                        std::optional<double> epoch) {
  const int64_t t_mult = count_at(state, "T_mult");
  if (epoch || number_at(state, "last_epoch") < 0) {
    return restart_period(count_at(state, "T_0"), t_mult, epoch.value_or(0));
  }
  const double place =
      number_or(state, "T_cur", number_at(state, "last_epoch")) + 1;
  const double length = number_or(state, "T_i", number_at(state, "T_0"));
  return {std::fmod(place, length), place < length ? length : length * t_mult};
}

std::tuple<double, int64_t, int64_t, std::vector<double>> step_plateau(
    const Numbers& state, double metric, std::vector<double> rates) {
  optim::ReduceLROnPlateauOptions options{
      .mode = state.contains("mode=max") ? optim::PlateauMode::kMax
                                         : optim::PlateauMode::kMin,
      .factor = number_at(state, "factor"),
      .patience = count_at(state, "patience"),
      .threshold = number_at(state, "threshold"),
      .threshold_mode = state.contains("threshold_mode=abs")
                            ? optim::ThresholdMode::kAbs
                            : optim::ThresholdMode::kRel,
      .cooldown = count_at(state, "cooldown"),
      .eps = number_at(state, "eps")};
  optim::PlateauWatch watch{number_at(state, "best"),
                            count_at(state, "num_bad_epochs"),
                            count_at(state, "cooldown_counter")};
  if (watch.observe(metric, options)) {
    for (size_t group = 0; group < rates.size(); ++group) {
      const std::string own = "min_lrs." + std::to_string(group);
      options.min_lr =
          number_at(state, state.contains(own) ? own : "default_min_lr");
      rates[group] = optim::reduced_rate(rates[group], options);
    }
  }
  return {watch.best, watch.bad_steps, watch.cooling, rates};
}

std::pair<double, int64_t> step_scale(const Numbers& state, bool was_good) {
  return next_scale(number_at(state, "scale"),
                    count_at(state, "_growth_tracker"), was_good,
                    {.growth_factor = number_at(state, "growth_factor"),
                     .backoff_factor = number_at(state, "backoff_factor"),
                     .growth_interval = count_at(state, "growth_interval")});
}

}  // namespace tandem::internal
