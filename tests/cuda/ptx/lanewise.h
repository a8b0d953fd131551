// Turns a lambda on scalars into an instruction, so that the semantics of
// add.f32 read `lanewise([](float a, float b) { return a + b; })`.
#pragma once

#include <algorithm>
#include <array>
#include <cfenv>
#include <cmath>
#include <type_traits>
#include <utility>

#include "tests/cuda/ptx/semantics.h"
#include "tests/cuda/ptx/warp.h"

namespace tandem::internal::cuda::ptx {

template <class T>
T flush_subnormal(T x) {
  return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(T{0}, x) : x;
}

template <class T>
T decode_input(uint64_t bits, const Instruction& instruction) {
  const T value = from_bits<T>(bits);
  if constexpr (std::is_floating_point_v<T>) {
    return instruction.flushes_subnormals ? flush_subnormal(value) : value;
  }
  return value;
}

template <class T>
uint64_t encode_result(T value, const Instruction& instruction) {
  if constexpr (std::is_floating_point_v<T>) {
    if (instruction.saturates) {
      value = value > 0 ? std::min(value, T{1}) : 0;
    }
    if (instruction.flushes_subnormals) {
      value = flush_subnormal(value);
    }
    if (sizeof(T) == 4 && std::isnan(value)) {
      return 0x7fffffff;  // The only NaN that float32 arithmetic gives.
    }
  }
  return to_bits(value);
}

// A lambda with several results returns them as an array.
template <class T>
std::array<T, 1> as_array(T one) {
  return {one};
}
template <class T, size_t kCount>
std::array<T, kCount> as_array(std::array<T, kCount> several) {
  return several;
}

template <class F, class Pointer = decltype(+F{})>
struct Lanewise;

template <class F, class Result, class... Inputs>
struct Lanewise<F, Result (*)(Inputs...)> {
  static constexpr size_t kResults =
      std::tuple_size_v<decltype(as_array(Result{}))>;
  static constexpr size_t kOperands = kResults + sizeof...(Inputs);

  static void execute(const Instruction& instruction, Warp& warp, Mask active) {
    const bool is_directed = instruction.rounding != FE_TONEAREST;
    if (is_directed) {
      std::fesetround(instruction.rounding);
    }
    compute(instruction, warp, active, std::index_sequence_for<Inputs...>());
    if (is_directed) {
      std::fesetround(FE_TONEAREST);
    }
  }

  template <size_t... kInput>
  static void compute(const Instruction& instruction, Warp& warp, Mask active,
                      std::index_sequence<kInput...> /*inputs*/) {
    const std::array inputs{
        warp.read(instruction.operands[kResults + kInput]).data()...};
    std::array<uint64_t*, kResults> outputs;
    for (size_t i = 0; i < kResults; ++i) {
      outputs[i] = warp.write(instruction.operands[i]).data();
    }
    for_each_lane(active, [&](int lane) {
      const auto results = as_array(
          F{}(decode_input<Inputs>(inputs[kInput][lane], instruction)...));
      for (size_t i = 0; i < kResults; ++i) {
        outputs[i][lane] = encode_result(results[i], instruction);
      }
    });
  }
};

// The instruction's operands are the lambda's results, and then its parameters.
template <class F>
Semantics lanewise(F /*lambda*/) {
  return {Lanewise<F>::execute, Lanewise<F>::kOperands};
}

}  // namespace tandem::internal::cuda::ptx
