// Saves a model as ONNX, with its weights inside and some sizes free.
//
//   export_onnx(model, {randn({1, 3, 224, 224})}, "model.onnx");
//
// docs/deploying.md says what can be exported.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "autograd/invoke.h"
#include "autograd/tensor.h"
#include "nn/module.h"

namespace tandem {

template <class F>
class Compiled;

struct OnnxOptions {
  // By default "input" and "output", or "input_0", "input_1"... for several.
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  // If not, the file takes only the shapes of the example.
  bool dynamic_batch = true;
  // For each input, which dimension is the batch, or std::nullopt if none is.
  // By default it is the first of every input that has one.
  std::vector<std::optional<int64_t>> batch_dims;
  // The free sizes, in place of those two options: for an input's name, each
  // free dimension and its name. Dimensions of one name have one size. For an
  // output, it only names those that the free sizes change.
  //
  //   {{"input", {{0, "batch"}, {2, "height"}, {3, "width"}}}}
  std::map<std::string, std::map<int64_t, std::string>> dynamic_axes;
};

namespace internal {

// `module`, which may be null, is what `f` calls.
void export_onnx(const std::function<Tensors(const Tensors&)>& f,
                 const nn::Module* module, const Tensors& inputs,
                 const std::string& path, const OnnxOptions& options);

[[noreturn]] void fail_onnx_input_count(size_t count);

inline constexpr size_t kMaxOnnxArguments = 8;

template <class Result>
Tensors as_outputs(const Result& result) {
  if constexpr (std::convertible_to<Result, Tensor>) {
    return {result};
  } else if constexpr (std::convertible_to<Result, Tensors>) {
    return result;
  } else if constexpr (requires { std::tuple_size<Result>::value; }) {
    return std::apply([](const auto&... each) { return Tensors{each...}; },
                      result);
  } else if constexpr (requires(Tensor t) { Result{t, t, t}; }) {
    const auto& [first, second, third] = result;
    return {first, second, third};
  } else {
    const auto& [first, second] = result;
    return {first, second};
  }
}

template <class F, class... Args>
concept Takes = Callable<F, const Args&...> ||
                requires(F& f, const Args&... args) { f.forward(args...); };

// A compiled function claims to take anything, so what is inside it is asked.
template <class F>
struct Uncompiled : std::type_identity<F> {};
template <class F>
struct Uncompiled<Compiled<F>> : std::type_identity<F> {};
template <class F>
struct Uncompiled<const Compiled<F>> : std::type_identity<const F> {};

// Calls `f` with each input as an argument, or else with the whole list.
template <class F, class... Taken>
Tensors call_spread(F& f, const Tensors& inputs, const Taken&... taken) {
  using Plain = typename Uncompiled<F>::type;
  constexpr size_t kCount = sizeof...(Taken);
  if constexpr (Takes<Plain, Taken...>) {
    if (inputs.size() == kCount) {
      return as_outputs(invoke_or_forward(f, taken...));
    }
  }
  if constexpr (kCount < kMaxOnnxArguments) {
    if (inputs.size() > kCount) {
      return call_spread(f, inputs, taken..., inputs[kCount]);
    }
  }
  if constexpr (!Takes<Plain, Tensor>) {
    if constexpr (Takes<Plain, Tensors>) {
      return as_outputs(invoke_or_forward(f, inputs));
    }
  }
  fail_onnx_input_count(inputs.size());
}

}  // namespace internal

// `f` is a module or a function, of up to 8 tensors or of one `Tensors`. It
// returns a tensor, a vector, pair, tuple or array of them, or a struct of two
// or three, as an LSTM does. Undefined ones are left out. A module is put in
// eval mode for the while. Do that yourself for one inside a function or a
// compile(), or else it updates its running statistics before it is refused.
//
// It runs once on copies of `inputs`, without gradients. Then it is recorded at
// several sizes, which computes nothing. What a graph cannot hold, such
// as a branch on data or a random number, is an Error that names the op. The
// file appears whole or not at all.
template <class F>
void export_onnx(F&& f, const Tensors& inputs, const std::string& path,
                 const OnnxOptions& options = {}) {
  const nn::Module* module = nullptr;
  if constexpr (std::derived_from<std::remove_cvref_t<F>, nn::Module>) {
    module = &f;
  }
  internal::export_onnx(
      [&](const Tensors& in) { return internal::call_spread(f, in); }, module,
      inputs, path, options);
}

}  // namespace tandem
