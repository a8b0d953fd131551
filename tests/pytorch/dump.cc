// Writes what Tandem computes to standard output, for check.py to repeat.
//
// A record is a line "KIND<tab>PYTHON<tab>NAME", some arrays, and an empty
// line. An array is a line "ROLE DTYPE SIZE..." and then its elements as raw
// doubles, or just the line "ROLE undefined".
#include <algorithm>
#include <cmath>
#include <iostream>
#include <string_view>
#include <vector>

#include "tandem.h"
#include "tests/ops/trial.h"

namespace tandem::test {
namespace {

void put(const char* role, const Tensor& tensor) {
  if (!tensor.defined()) {
    std::cout << role << " undefined\n";
    return;
  }
  std::cout << role << ' ' << tensor.dtype();
  for (int64_t size : tensor.shape()) {
    std::cout << ' ' << size;
  }
  std::cout << '\n';
  const std::vector<double> data = tensor.to_vector<double>();
  std::cout.write(reinterpret_cast<const char*>(data.data()),
                  std::ssize(data) * std::streamsize{sizeof(double)});
}

void dump_trial(const char* kind, const Trial& trial, DType dtype) {
  std::cout << kind << '\t' << trial.sample->python << '\t' << trial.name
            << '\n';
  const Operands operands = operands_of(trial, dtype, Device::cpu());
  for (const Tensor& input : operands.inputs) {
    put("input", input);
  }
  put("variables", tensor(std::vector<int64_t>(trial.variables.begin(),
                                               trial.variables.end()),
                          {std::ssize(trial.variables)}));
  put("upstream", operands.upstream);
  for (const Tensor& output : evaluate(trial, operands)) {
    put("output", output);
  }
  std::cout << '\n';
}

// Under autocast, with all its floats of one type.
void dump_autocast(const Trial& trial, DType dtype) {
  std::cout << "autocast\t" << trial.sample->python << '\t' << trial.name
            << '\n';
  const Tensors inputs = operands_of(trial, dtype, Device::cpu()).inputs;
  for (const Tensor& input : inputs) {
    put("input", input);
  }
  const AutocastGuard autocast(DType::kBFloat16);
  put("output", trial.op(inputs));
  std::cout << '\n';
}

// The trial's op on small whole numbers, in every combination of types that
// extends `inputs`. A refusal leaves the output undefined.
void dump_types(const Trial& trial, Tensors inputs = {}) {
  using enum DType;
  if (inputs.size() < trial.inputs.size()) {
    const Values& values = trial.inputs[inputs.size()];
    const Tensor whole = tensor(values.data, values.shape).abs().to(kInt64);
    inputs.emplace_back();
    for (DType dtype : {kBool, kUInt8, kInt8, kInt16, kInt32, kInt64, kFloat16,
                        kBFloat16, kFloat32, kFloat64}) {
      inputs.back() = whole.to(dtype);
      dump_types(trial, inputs);
    }
    return;
  }
  std::cout << "types\t" << trial.sample->python << '\t' << trial.name << '\n';
  for (const Tensor& input : inputs) {
    put("input", input);
  }
  try {
    put("output", trial.op(inputs));
  } catch (const Error&) {
    put("output", Tensor());
  }
  std::cout << '\n';
}

// The functions of nn are for floating-point types only.
bool takes_any_type(const Trial& trial) {
  return !std::string_view(trial.sample->python).starts_with("F.") &&
         std::ranges::all_of(trial.inputs, [](const Values& input) {
           return !input.data.empty() && input.data.size() <= 24;
         });
}

// Every fifth step has no gradient, and the rate halves midway.
template <class Optimizer, class Options>
void dump_trajectory(const char* python, const Options& options) {
  std::cout << "optimizer\t" << python << '\t' << python << '\n';
  const Tensor a =
      randn({7}, {.dtype = DType::kFloat64, .requires_grad = true});
  put("input", a);
  Optimizer optimizer({a}, options);
  for (int step = 0; step < 40; ++step) {
    optimizer.zero_grad();
    if (step % 5 != 2) {
      (a.sin() * a).sum().backward();
    }
    if (step == 20) {
      optimizer.set_lr(optimizer.lr() / 2);
    }
    optimizer.step();
    put("output", a);
  }
  std::cout << '\n';
}

void dump() {
  for (const Sample& sample : samples()) {
    for (const Trial& trial : trials_of(sample)) {
      dump_trial("first", trial, DType::kFloat32);
      dump_trial("first", trial, DType::kFloat64);
      dump_trial("second", backward_of(trial), DType::kFloat64);
      for (const DType half : {DType::kFloat16, DType::kBFloat16}) {
        dump_trial("half", trial, half);
      }
      dump_autocast(trial, DType::kFloat32);
      dump_autocast(trial, DType::kBFloat16);
      if (takes_any_type(trial)) {
        dump_types(trial);
      }
    }
  }
  using optim::Adam, optim::AdamOptions, optim::SGD, optim::SGDOptions;
  dump_trajectory<SGD>("torch.optim.SGD([a])", SGDOptions{});
  dump_trajectory<SGD>("torch.optim.SGD([a], 0.1, 0.9, weight_decay=0.05)",
                       SGDOptions{0.1, 0.9, 0.05});
  dump_trajectory<Adam>("torch.optim.Adam([a])", AdamOptions{});
  dump_trajectory<Adam>("torch.optim.Adam([a], 0.1, (0.5, 0.9), 1e-3, 0.05)",
                        AdamOptions{0.1, {0.5, 0.9}, 1e-3, 0.05});
  dump_trajectory<SGD>("torch.optim.SGD([a], 0.1, 0.9, nesterov=True)",
                       SGDOptions{0.1, 0.9, 0, true});
  dump_trajectory<optim::AdamW>("torch.optim.AdamW([a], 0.1)",
                                optim::AdamWOptions{0.1});
  dump_trajectory<optim::RMSprop>("torch.optim.RMSprop([a])",
                                  optim::RMSpropOptions{});
  dump_trajectory<optim::RMSprop>(
      "torch.optim.RMSprop([a], 0.01, 0.9, 1e-3, 0.05, 0.5, True)",
      optim::RMSpropOptions{0.01, 0.9, 1e-3, 0.05, 0.5, true});
}

}  // namespace
}  // namespace tandem::test

int main() { tandem::test::dump(); }
