// The plain definition of every pointwise primitive, for every type. Where
// simd.cc has a float32 version, that is used instead.
#include "tensor/cpu/kernel/block_ops.h"

#include <cmath>
#include <functional>
#include <type_traits>

#include "absl/log/check.h"
#include "tensor/cpu/kernel/simd.h"
#include "tensor/ir/half.h"
#include "tensor/ir/random_bits.h"

namespace tandem::internal::cpu {
namespace {

// Applies a lambda without captures to operands of the types `In`.
template <class Out, class... In, class F>
BlockFn lift(F /*f*/) {
  return [](int64_t count, void* out, const void* a, const void* b,
            const void* c) {
    const void* const operands[] = {a, b, c};
    [&]<size_t... kI>(std::index_sequence<kI...>) {
      for (int64_t i = 0; i < count; ++i) {
        static_cast<Out*>(out)[i] =
            convert<Out>(F{}(static_cast<const In*>(operands[kI])[i]...));
      }
    }(std::index_sequence_for<In...>{});
  };
}

// Integers compute as unsigned, so that overflow wraps.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::pow(base, exponent);
  } else {
    const auto signed_base = static_cast<int64_t>(base);
    auto remaining = static_cast<int64_t>(exponent);
    if (remaining < 0 && signed_base != 1 && signed_base != -1) {
      return 0;
    }
    remaining = remaining < 0 ? remaining & 1 : remaining;
    uint64_t result = 1;
    for (uint64_t square = signed_base; remaining > 0; remaining /= 2) {
      result *= remaining % 2 == 1 ? square : 1;
      square *= square;
    }
    return static_cast<T>(result);
  }
}

template <class T>
BlockFn floating_op(Op op) {
  switch (op) {
    case Op::kExp:
      return lift<T, T>([](T x) { return std::exp(x); });
    case Op::kLog:
      return lift<T, T>([](T x) { return std::log(x); });
    case Op::kLog1p:
      return lift<T, T>([](T x) { return std::log1p(x); });
    case Op::kSqrt:
      return lift<T, T>([](T x) { return std::sqrt(x); });
    case Op::kSin:
      return lift<T, T>([](T x) { return std::sin(x); });
    case Op::kCos:
      return lift<T, T>([](T x) { return std::cos(x); });
    case Op::kTanh:
      return lift<T, T>([](T x) { return std::tanh(x); });
    case Op::kSigmoid:
      return lift<T, T>([](T x) { return 1 / (1 + std::exp(-x)); });
    case Op::kErf:
      return lift<T, T>([](T x) { return std::erf(x); });
    case Op::kLerp:
      // From the nearer end, as in PyTorch: exact at both ends, and where they
      // are equal.
      return lift<T, T, T, T>([](T a, T b, T w) {
        return std::abs(w) < 0.5 ? a + w * (b - a) : b + (w - 1) * (b - a);
      });
    case Op::kDiv:
      return lift<T, T, T>(std::divides<>());
    case Op::kUniform:
      return lift<T, uint64_t, uint64_t>([](uint64_t key, uint64_t counter) {
        return to_uniform<T>(random_bits(key, counter));
      });
    case Op::kNormal:
      return lift<T, uint64_t, uint64_t>([](uint64_t key, uint64_t counter) {
        return to_normal<T>(random_bits(key, counter));
      });
    default:
      return nullptr;
  }
}

template <class T>
BlockFn plain_op(Op op) {
  using W = Wrapping<T>;
  switch (op) {
    case Op::kNeg:
      return lift<T, T>([](W x) { return -x; });
    case Op::kAbs:
      return lift<T, T>([](T x) { return std::signbit(x) ? -W(x) : W(x); });
    case Op::kSign:
      return lift<T, T>([](double x) { return int{x > 0} - int{x < 0}; });
    case Op::kRelu:
      return lift<T, T>([](T x) { return x <= T{} ? T{} : x; });
    case Op::kAdd:
      return lift<T, T, T>(std::plus<W>());
    case Op::kSub:
      return lift<T, T, T>(std::minus<W>());
    case Op::kMul:
      return lift<T, T, T>(std::multiplies<W>());
    case Op::kPow:
      return lift<T, T, T>([](T a, T b) { return power(a, b); });
    case Op::kMaximum:
      return lift<T, T, T>(
          [](T a, T b) { return a > b || std::isnan(a) ? a : b; });
    case Op::kMinimum:
      return lift<T, T, T>(
          [](T a, T b) { return a < b || std::isnan(a) ? a : b; });
    case Op::kEq:
      return lift<bool, T, T>(std::equal_to<>());
    case Op::kNe:
      return lift<bool, T, T>(std::not_equal_to<>());
    case Op::kLt:
      return lift<bool, T, T>(std::less<>());
    case Op::kLe:
      return lift<bool, T, T>(std::less_equal<>());
    case Op::kWhere:
      return lift<T, bool, T, T>([](bool c, T a, T b) { return c ? a : b; });
    case Op::kRandomInt:
      return lift<uint64_t, uint64_t, uint64_t, uint64_t>(
          [](uint64_t key, uint64_t counter, uint64_t range) {
            return to_range(random_bits(key, counter), range);
          });
    default:
      if constexpr (std::is_floating_point_v<T>) {
        return floating_op<T>(op);
      }
      return nullptr;
  }
}

}  // namespace

BlockFn find_block_op(Op op, DType dtype, DType first) {
  BlockFn found = dtype == DType::kFloat32 ? find_simd_op(op, first) : nullptr;
  if (found == nullptr && op == Op::kCopy) {
    found = visit_stored_dtype(dtype, [&](auto to) {
      return visit_stored_dtype(first, [](auto from) {
        return lift<decltype(to), decltype(from)>(std::identity());
      });
    });
  } else if (found == nullptr) {
    found = visit_dtype(
        dtype, [&](auto zero) { return plain_op<decltype(zero)>(op); });
  }
  CHECK(found != nullptr) << info(op).name << " on " << dtype;
  return found;
}

}  // namespace tandem::internal::cpu
