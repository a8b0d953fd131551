#include "tests/ops/checks.h"

#include <array>
#include <cmath>
#include <random>
#include <sstream>

namespace tandem::test {
namespace {

constexpr std::array kFloats = {DType::kFloat32, DType::kFloat64};

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.precision(12);
  (out << ... << parts);
  return out.str();
}

// Both are a result and its gradients.
std::string compare(const Tensors& actual, const Tensors& expected,
                    DType precision) {
  for (size_t i = 0; i < expected.size(); ++i) {
    std::string problem;
    if (actual[i].defined() != expected[i].defined()) {
      problem = "only one of the two is defined";
    } else if (actual[i].defined()) {
      // The gradient in a half type is made from values that were rounded
      // already.
      const int roundings = i > 0 && internal::is_half(precision) ? 2 : 1;
      problem = difference(to_values(actual[i]), to_values(expected[i]),
                           roundings * tolerance_of(precision));
    }
    if (!problem.empty()) {
      return text(precision, i == 0 ? " result" : text(" gradient ", i - 1),
                  ": ", problem);
    }
  }
  return "";
}

// The float64 result after a step along `direction` in one input.
Values result_after_step(const Trial& trial, size_t input,
                         const Values& direction, double step, Device device) {
  Operands operands = operands_of(trial, DType::kFloat64, device);
  Values moved = trial.inputs[input];
  for (size_t i = 0; i < moved.data.size(); ++i) {
    moved.data[i] += step * direction.data[i];
  }
  operands.inputs[input] =
      to_tensor(moved, DType::kFloat64, device).requires_grad_();
  return to_values(trial.op(operands.inputs));
}

enum Layout {
  kOffset,
  kStrided,
  kTransposed,
  kChannelsLast,
  kExpanded,
  kLayouts
};
constexpr std::array kLayoutNames = {"offset", "strided", "transposed",
                                     "channels-last", "expanded"};

// A view with the shape of `x`. The memory around its elements holds a value
// that would spoil any result.
Tensor view_like(const Tensor& x, Layout layout) {
  const auto memory = [&](const Shape& shape) {
    return full(shape, 1e6, {x.dtype(), x.device()});
  };
  Shape shape = x.shape();
  if (layout == kOffset) {
    return memory({x.numel() + 5}).narrow(0, 3, x.numel()).reshape(shape);
  }
  if (layout == kStrided) {
    shape.push_back(2);
    return memory(shape).select(-1, 1);
  }
  if (x.dim() < 2) {
    return memory(shape);
  }
  const int64_t first = layout == kTransposed ? 0 : 1;
  Dims order;  // Moves dimension `first` to the innermost place.
  for (int64_t d = 0; d < x.dim(); ++d) {
    order.push_back(d < first ? d : d == first ? x.dim() - 1 : d - 1);
  }
  shape.push_back(shape[first]);
  shape.erase(shape.begin() + first);
  return memory(shape).permute(order);
}

// Only kExpanded changes the values: it repeats the first slice.
Tensor laid_out(const Tensor& x, Layout layout) {
  Tensor result = x.detach();
  if (layout != kExpanded) {
    result = view_like(x, layout).copy_(result);
  } else if (x.dim() > 0 && x.numel() > 0) {
    result = result.narrow(0, 0, 1).expand(x.shape());
  }
  return result.detach().requires_grad_(x.requires_grad());
}

Tensor row_major(const Tensor& x) {
  return x.detach().contiguous().clone().requires_grad_(x.requires_grad());
}

std::string check_half(DType dtype, const Trial& original, Device device) {
  const Trial trial = rounded_to(dtype, original);
  const Operands in = operands_of(trial, dtype, device);
  const Tensors eager = evaluate(trial, in);
  auto compiled = compile([&] { return evaluate(trial, in); });
  const Tensors fused = compiled();
  Tensors exact =
      evaluate(trial, operands_of(trial, DType::kFloat64, Device::cpu()));
  const Values truth = trial.sample->truth(trial.inputs);
  exact[0] =
      tensor(truth.data, truth.shape, {eager[0].dtype()});  // It may overflow.
  for (size_t i = 0; i < eager.size(); ++i) {
    const DType expected = i == 0 ? trial.sample->dtype.value_or(dtype) : dtype;
    if (eager[i].defined() && eager[i].dtype() != expected) {
      return text(dtype, " inputs give a ", eager[i].dtype(), " output ", i);
    }
  }
  if (auto problem = compare(eager, exact, dtype); !problem.empty()) {
    return problem;
  }
  if (const auto problem = compare(fused, eager, DType::kFloat32);
      !problem.empty()) {
    return text("compiled in ", dtype, ", to the precision of ", problem);
  }
  if (compiled.stats().graph_breaks > 0) {
    return text(dtype, ": the graph broke");
  }
  return "";
}

}  // namespace

std::string check_values(const Trial& trial, Device device) {
  const Values truth = trial.sample->truth(trial.inputs);
  for (DType dtype : kFloats) {
    const Operands operands = operands_of(trial, dtype, device);
    const Values result = to_values(evaluate(trial, operands)[0]);
    if (result.dtype != trial.sample->dtype.value_or(dtype)) {
      return text(dtype, " inputs give a ", result.dtype, " result");
    }
    if (const auto problem = difference(result, truth, tolerance_of(dtype));
        !problem.empty()) {
      return text(dtype, ": ", problem);
    }
    for (size_t i = 0; i < trial.inputs.size(); ++i) {
      if (to_values(operands.inputs[i]).data != trial.inputs[i].data) {
        return text(dtype, ": input ", i, " changed");
      }
    }
  }
  return "";
}

// One random direction for each input finds a wrong element as surely as one
// step for each element would, and large inputs stay affordable.
std::string check_gradients(const Trial& trial, Device device) {
  // Any smaller, and the rounding of a large sum would swamp the difference.
  constexpr double kStep = 1e-5;
  if (!trial.smooth) {
    return "";
  }
  const Tensors all =
      evaluate(trial, operands_of(trial, DType::kFloat64, device));
  if (all[0].dtype() != DType::kFloat64) {
    return all[0].requires_grad() ? "a discrete result requires grad" : "";
  }
  std::mt19937 rng(all[0].numel());
  for (size_t k = 0; k < trial.variables.size(); ++k) {
    const size_t input = trial.variables[k];
    const Values direction = spread(trial.inputs[input].shape, -0.5, 1, rng);
    const Values ahead =
        result_after_step(trial, input, direction, kStep, device);
    const Values behind =
        result_after_step(trial, input, direction, -kStep, device);
    double measured = 0;
    for (size_t i = 0; i < ahead.data.size(); ++i) {
      // The mean of nothing is NaN on both sides, and has not moved.
      if (!std::isnan(ahead.data[i]) || !std::isnan(behind.data[i])) {
        measured += trial.upstream.data[i] * (ahead.data[i] - behind.data[i]) /
                    (2 * kStep);
      }
    }
    double claimed = 0;
    double squares = 0;
    if (all[k + 1].defined()) {
      const Values gradient = to_values(all[k + 1]);
      if (gradient.shape != direction.shape) {
        return text("gradient ", k, " has shape ", gradient.shape);
      }
      for (size_t i = 0; i < gradient.data.size(); ++i) {
        claimed += gradient.data[i] * direction.data[i];
        squares += gradient.data[i] * gradient.data[i];
      }
    }
    if (!std::isfinite(claimed) ||
        !(std::abs(claimed - measured) <= 1e-7 * (1 + std::sqrt(squares)))) {
      return text("gradient ", k, " gives a slope of ", claimed,
                  " but finite differences give ", measured);
    }
  }
  return "";
}

std::string check_float32(const Trial& trial, Device device) {
  return compare(evaluate(trial, operands_of(trial, DType::kFloat32, device)),
                 evaluate(trial, operands_of(trial, DType::kFloat64, device)),
                 DType::kFloat32);
}

std::string check_float16(const Trial& trial, Device device) {
  return check_half(DType::kFloat16, trial, device);
}

std::string check_bfloat16(const Trial& trial, Device device) {
  return check_half(DType::kBFloat16, trial, device);
}

// float32 gives all the operands one layout, and float64 each the next one.
std::string check_layouts(const Trial& trial, Device device) {
  for (DType dtype : kFloats) {
    const Operands source = operands_of(trial, dtype, device);
    for (int first = 0; first < kLayouts; ++first) {
      int turn = first;
      const auto next = [&] {
        return static_cast<Layout>(
            dtype == DType::kFloat32 ? first : turn++ % kLayouts);
      };
      Operands odd;
      Operands plain;
      for (const Tensor& input : source.inputs) {
        odd.inputs.push_back(laid_out(input, next()));
        plain.inputs.push_back(row_major(odd.inputs.back()));
      }
      odd.upstream = laid_out(source.upstream, next());
      plain.upstream = row_major(odd.upstream);
      if (const auto problem =
              compare(evaluate(trial, odd), evaluate(trial, plain), dtype);
          !problem.empty()) {
        return text(kLayoutNames[first], " ", problem);
      }
    }
  }
  return "";
}

std::string check_compiled(const Trial& trial, Device device) {
  auto forward = compile(std::cref(trial.op));
  auto both = compile([&](const Operands& in) { return evaluate(trial, in); });
  for (DType dtype : kFloats) {
    Operands in = operands_of(trial, dtype, device);
    if (dtype == DType::kFloat32) {  // The layout that convolutions hand on.
      in.inputs[0] = laid_out(in.inputs[0], kChannelsLast);
    }
    const Tensors eager = evaluate(trial, in);
    if (const auto problem = compare(both(in), eager, dtype);
        !problem.empty()) {
      return "backward inside: " + problem;
    }
    if (const auto problem = compare(
            with_gradients(trial, in, forward(in.inputs)), eager, dtype);
        !problem.empty()) {
      return "backward outside: " + problem;
    }
  }
  return forward.stats().graph_breaks + both.stats().graph_breaks == 0
             ? ""
             : "the graph broke";
}

}  // namespace tandem::test
