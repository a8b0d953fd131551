#include "tests/ops/trial.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>

namespace tandem::test {
namespace {

Values whole_numbers(const Shape& shape, int low, int high, DType dtype,
                     std::mt19937& rng) {
  Values values = spread(shape, low, high + 1, rng);
  for (double& value : values.data) {
    value = std::floor(value);
  }
  values.dtype = dtype;
  return values;
}

Values draw(const Input& input, std::mt19937& rng) {
  switch (input.draw) {
    case Draw::kAny:
      return spread(input.shape, -1.5, 2.5, rng);
    case Draw::kPositive:
    case Draw::kConstant:
      return spread(input.shape, 0.5, 2.5, rng);
    case Draw::kUnit:
      return spread(input.shape, 0, 1, rng);
    case Draw::kTied:
      return whole_numbers(input.shape, -1, 1, DType::kFloat64, rng);
    case Draw::kMask:
      return whole_numbers(input.shape, 0, 1, DType::kBool, rng);
    case Draw::kLabel:
      return whole_numbers(input.shape, 0, 2, DType::kInt64, rng);
  }
  __builtin_unreachable();
}

}  // namespace

std::vector<Trial> trials_of(const Sample& sample) {
  std::vector<Trial> trials;
  for (const Case& inputs : sample.cases) {
    std::mt19937 rng(trials.size());
    Trial trial{.sample = &sample, .op = sample.op};
    std::ostringstream name;
    name << sample.python << " on";
    for (size_t i = 0; i < inputs.size(); ++i) {
      name << ' ' << inputs[i].shape;
      trial.inputs.push_back(draw(inputs[i], rng));
      if (trial.inputs[i].dtype == DType::kFloat64 &&
          inputs[i].draw != Draw::kConstant) {
        trial.variables.push_back(i);
      }
      trial.smooth &= inputs[i].draw != Draw::kTied;
    }
    trial.name = name.str();
    trial.upstream = spread(sample.truth(trial.inputs).shape, -1, 2, rng);
    trials.push_back(std::move(trial));
  }
  return trials;
}

Trial backward_of(const Trial& trial) {
  Trial backward = trial;
  backward.name = "the backward pass of " + trial.name;
  backward.variables.push_back(trial.inputs.size());
  backward.inputs.push_back(trial.upstream);
  backward.op = [trial](const Tensors& in) {
    const Operands operands{{in.begin(), in.end() - 1}, in.back()};
    const Tensors all =
        with_gradients(trial, operands, trial.op(operands.inputs), true);
    Tensors parts{zeros({0}, {in.back().dtype(), in.back().device()})};
    for (size_t k = 0; k < trial.variables.size(); ++k) {
      parts.push_back((all[k + 1].defined()
                           ? all[k + 1]
                           : zeros_like(in[trial.variables[k]]))
                          .flatten());
    }
    return cat(parts);
  };
  int64_t count = 0;
  for (size_t i : trial.variables) {
    count += count_of(trial.inputs[i].shape);
  }
  std::mt19937 rng(count);
  backward.upstream = spread({count}, -1, 2, rng);
  return backward;
}

Trial rounded_to(DType floating, Trial trial) {
  const auto round = [&](Values& values) {
    values.data = to_values(to_tensor(values, floating, Device::cpu())).data;
  };
  std::ranges::for_each(trial.inputs, round);
  round(trial.upstream);
  return trial;
}

Operands operands_of(const Trial& trial, DType floating, Device device) {
  Operands operands{.upstream = to_tensor(trial.upstream, floating, device)};
  for (const Values& input : trial.inputs) {
    operands.inputs.push_back(to_tensor(input, floating, device));
  }
  for (size_t i : trial.variables) {
    operands.inputs[i].requires_grad_();
  }
  return operands;
}

Tensors with_gradients(const Trial& trial, const Operands& operands,
                       const Tensor& result, bool create_graph) {
  Tensors variables;
  for (size_t i : trial.variables) {
    variables.push_back(operands.inputs[i]);
  }
  Tensors all =
      result.requires_grad()
          ? grad({result}, variables,
                 {.grad_outputs = {operands.upstream.to(result.dtype())},
                  .create_graph = create_graph})
          : Tensors(variables.size());
  all.insert(all.begin(), result);
  return all;
}

Tensors evaluate(const Trial& trial, const Operands& operands) {
  return with_gradients(trial, operands, trial.op(operands.inputs));
}

}  // namespace tandem::test
