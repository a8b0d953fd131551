// How an op treats the half types and autocast. A composite of many ops would
// round after each, so it computes in float32 and rounds once:
//
//   Tensor silu(const Tensor& input) {
//     return in_float32("silu", input,
//                       [](const Tensor& x) { return x * x.sigmoid(); });
//   }
//
// Every function here passes an undefined tensor through.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <tuple>

#include "autograd/autocast.h"
#include "autograd/one_pass.h"
#include "autograd/tensor.h"

namespace tandem {

// What autocast does to an op.
enum class AutocastList : uint8_t {
  kNone,     // It follows its operands.
  kHalf,     // Its operands are rounded to the half type, unless float64.
  kFloat32,  // It gives float32 for half operands.
};

// Autocast's lists, which are PyTorch's for CUDA.
constexpr AutocastList autocast_list(std::string_view op) {
  const auto among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, op) != names.end();
  };
  // clang-format off
  if (among({"convolution", "einsum", "linear", "matmul", "prelu",
             "scaled_dot_product_attention"})) {
    return AutocastList::kHalf;
  }
  if (among({"erfinv", "exp", "expm1", "log", "log1p", "log2", "pow",
             "reciprocal", "rsqrt", "softplus", "square", "tan",

             "cdist", "cumprod", "cumsum", "log_softmax", "logsumexp", "norm",
             "prod", "softmax", "sum",

             "cosine_similarity", "group_norm", "interpolate", "layer_norm",
             "normalize", "rms_norm", "stft",

             "binary_cross_entropy", "binary_cross_entropy_with_logits",
             "cross_entropy", "huber_loss", "kl_div", "l1_loss", "mse_loss",
             "nll_loss", "smooth_l1_loss"})) {
    return AutocastList::kFloat32;
  }
  // clang-format on
  return AutocastList::kNone;
}

// The name of an op, with its list. It is made at compile time, from a literal.
// An op of your own can name its list: {"my_loss", AutocastList::kFloat32}.
struct OpName {
  // NOLINTBEGIN(google-explicit-constructor)
  consteval OpName(const char* text) : text(text), list(autocast_list(text)) {}
  consteval OpName(const char* text, AutocastList list)
      : text(text), list(list) {}
  constexpr operator const char*() const { return text; }
  // NOLINTEND(google-explicit-constructor)

  const char* text;
  AutocastList list;
};

using internal::is_half, internal::widened;  // Of a DType.
bool is_half(const Tensor& x);
Tensor widened(const Tensor& x);  // As float32, if it is of a half type.

// `x` in the type that the op's list asks for, if autocast is on.
Tensor autocast_operand(OpName op, const Tensor& x);

// body(operands...), on autocast_operand() of each and with autocast off.
template <class Body, class... Operands>
Tensor with_autocast(OpName op, Body body, const Operands&... operands) {
  const std::tuple converted{autocast_operand(op, operands)...};
  const AutocastGuard off(DType::kFloat32);
  return std::apply(body, converted);
}

namespace internal {
// A float32 `result` in the half type `dtype`, unless autocast keeps it wide.
Tensor rounded(OpName op, const Tensor& result, DType dtype);
}  // namespace internal

// body(x), in one pass. A half `x` is widened to float32 first, and the result
// is rounded to its type, unless autocast is on and the op is on the float32
// list.
template <class Body>
Tensor in_float32(OpName op, const Tensor& x, Body body) {
  return in_one_pass(x, [&]() -> Tensor {
    return is_half(x) ? internal::rounded(op, body(widened(x)), x.dtype())
                      : body(x);
  });
}

// The same for body(a, b). It rounds to the type that they promote to.
template <class Body>
Tensor in_float32(OpName op, const Tensor& a, const Tensor& b, Body body) {
  return in_one_pass(a, [&]() -> Tensor {
    if (!is_half(a) && !is_half(b)) {
      return body(a, b);
    }
    const Tensor wide_a = widened(a);
    const Tensor result = body(wide_a, widened(b));
    return internal::rounded(op, result,
                             internal::promote(a.dtype(), b.dtype()));
  });
}

}  // namespace tandem
