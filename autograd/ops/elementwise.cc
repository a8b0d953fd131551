#include "autograd/elementwise.h"

#include <cmath>
#include <numbers>

#include "autograd/ops/common.h"

namespace tandem {
namespace {

constexpr AutocastList kWideUnderAutocast = AutocastList::kFloat32;

// Beyond this, x² ± 1 rounds to x², which may overflow.
constexpr double kHugeArgument = 1e9;

// body(x) for a function of reals, rounded once.
template <class Body>
Tensor on_reals(OpName op, const Tensor& x, Body body) {
  if (is_floating(array_of(x, op).dtype())) {
    return in_float32(op, x, body);
  }
  const DType dtype = get_default_dtype();
  return internal::rounded(op, body(x.to(widened(dtype))), dtype);
}

// The same, where the chain rule through `value` would be wrong at some point.
template <class Value, class Slope>
Tensor with_slope(OpName op, const Tensor& input, Value value,
                  Slope /*slope*/) {
  return on_reals(op, input, [&](const Tensor& x) {
    return custom_function(
        op, {x},
        [&](FunctionContext& context) {
          context.save_for_backward({x});
          return value(x);
        },
        [](const FunctionContext& context) -> TensorList {
          return {context.grad() * Slope()(context.saved(0))};
        },
        {.pure = true});
  });
}

// body(a, b) on tensors of the type that the primitive `like` would compute in.
template <class Body>
Tensor on_pair(const char* op, Op like, const TensorOrScalar& a,
               const TensorOrScalar& b, Body body) {
  if (!a.is_tensor() && !b.is_tensor()) {
    fail(op, ": needs a tensor, but got two numbers");
  }
  const internal::Operand operands[] = {internal::to_operand(op, a),
                                        internal::to_operand(op, b)};
  const DType dtype = compute_dtype(like, operands);
  const bool b_decides =
      !a.is_tensor() || (b.is_tensor() && a.tensor().device().is_cpu());
  const Device device = (b_decides ? b : a).tensor().device();
  const auto converted = [&](const TensorOrScalar& x) {
    return x.is_tensor()
               ? internal::bring_to(device, x).tensor().to(widened(dtype))
               : full({}, x.scalar(), {widened(dtype), device});
  };
  const Tensor first = converted(a), second = converted(b);
  broadcast_shapes(op, first.shape(), second.shape());
  return body(first, second).to(dtype);
}

// value(a, b), whose gradients are `slopes(gradient, a, b)`.
template <class Value, class Slopes>
Tensor with_slopes(OpName op, const TensorOrScalar& first,
                   const TensorOrScalar& second, Value value,
                   Slopes /*slopes*/) {
  return on_pair(op, Op::kDiv, first, second,
                 [&](const Tensor& a, const Tensor& b) {
                   return custom_function(
                       op, {a, b},
                       [&](FunctionContext& context) {
                         context.save_for_backward({a, b});
                         return value(a, b);
                       },
                       [](const FunctionContext& context) -> TensorList {
                         return Slopes()(context.grad(), context.saved(0),
                                         context.saved(1));
                       },
                       {.pure = true});
                 });
}

// body(a, b) on integers, or also on bools if the primitive `like` takes those.
template <class Body>
Tensor on_bits(const char* op, Op like, const TensorOrScalar& first,
               const TensorOrScalar& second, Body body) {
  return on_pair(op, like, first, second,
                 [&](const Tensor& a, const Tensor& b) {
                   if (is_floating(a.dtype())) {
                     fail(op, ": not defined for floating-point numbers");
                   }
                   return body(a, b);
                 });
}

Tensor common_bits(const Tensor& a, const Tensor& b) {
  return a.dtype() == DType::kBool
             ? a * b
             : internal::pointwise(Op::kBitwiseAnd, {a, b});
}

// sqrt(1 - x²), without its cancellation near 1.
Tensor other_leg(const Tensor& x) { return ((1 - x) * (1 + x)).sqrt(); }

// exp(|x|) would overflow before the result does.
Tensor cosh_values(const Tensor& x) {
  const Tensor root = (x.abs() * 0.5).exp();
  return root * 0.5 * root + 0.5 / root / root;
}

Tensor real_fmod(const Tensor& a, const Tensor& b) {
  return with_slopes(
      "fmod", a, b,
      [](const Tensor& a, const Tensor& b) {
        const Tensor rest = a.abs() % b.abs();
        return where(a < 0, -rest, rest);
      },
      [](const Tensor& g, const Tensor& a, const Tensor& b) -> TensorList {
        return {g, -g * trunc(a / b)};
      });
}

Tensor rounded_quotient(const Tensor& a, const Tensor& b, RoundingMode mode) {
  return custom_function(
      "div", {a, b},
      [&](FunctionContext&) {
        return mode == RoundingMode::kFloor ? a.floor_divide(b)
               : is_floating(a.dtype())     ? trunc(a / b)
                                            : (a - fmod(a, b)).floor_divide(b);
      },
      [](const FunctionContext& context) -> TensorList {
        return {zeros_like(context.grad()), zeros_like(context.grad())};
      },
      {.pure = true});
}

}  // namespace

Tensor log10(const Tensor& x) {
  return with_slope(
      {"log10", kWideUnderAutocast}, x,
      [](const Tensor& x) {
        // A power of ten must give a whole number, which the product can miss.
        const Tensor y = x.log() * std::numbers::log10e, whole = y.round();
        const double epsilon =
            std::ldexp(1.0, 1 - internal::traits(x.dtype()).digits);
        return where((y - whole).abs() <= whole.abs() * epsilon, whole, y);
      },
      [](const Tensor& x) { return std::numbers::log10e / x; });
}

Tensor exp2(const Tensor& x) {
  return on_reals("exp2", x,
                  [](const Tensor& x) { return internal::power_of(2, x); });
}

Tensor sinh(const Tensor& x) {
  return with_slope(
      {"sinh", kWideUnderAutocast}, x,
      [](const Tensor& x) { return x.tanh() * cosh_values(x); },
      [](const Tensor& x) { return cosh(x); });
}

Tensor cosh(const Tensor& x) {
  return with_slope({"cosh", kWideUnderAutocast}, x, cosh_values,
                    [](const Tensor& x) { return sinh(x); });
}

Tensor asin(const Tensor& x) {
  return with_slope(
      {"asin", kWideUnderAutocast}, x,
      [](const Tensor& x) { return atan2(x, other_leg(x)); },
      [](const Tensor& x) { return 1 / other_leg(x); });
}

Tensor acos(const Tensor& x) {
  return with_slope(
      {"acos", kWideUnderAutocast}, x,
      [](const Tensor& x) { return atan2(other_leg(x), x); },
      [](const Tensor& x) { return -1 / other_leg(x); });
}

Tensor atan(const Tensor& x) {
  return on_reals("atan", x,
                  [](const Tensor& x) { return atan2(x, x.new_ones({})); });
}

Tensor asinh(const Tensor& x) {
  return with_slope(
      "asinh", x,
      [](const Tensor& x) {
        const Tensor size = x.abs(), square = x.square();
        const Tensor y =
            where(size > kHugeArgument, size.log() + std::numbers::ln2,
                  (size + square / (1 + (1 + square).sqrt())).log1p());
        return where(x < 0, -y, where(x == 0, x, y));
      },
      [](const Tensor& x) { return (x.square() + 1).rsqrt(); });
}

Tensor acosh(const Tensor& x) {
  return with_slope(
      "acosh", x,
      [](const Tensor& x) {
        return where(x > kHugeArgument, x.log() + std::numbers::ln2,
                     (x - 1 + (x - 1).sqrt() * (x + 1).sqrt()).log1p());
      },
      [](const Tensor& x) { return (x.square() - 1).rsqrt(); });
}

Tensor erfc(const Tensor& x) { return internal::pointwise(Op::kErfc, {x}); }

Tensor deg2rad(const Tensor& x) { return x * (std::numbers::pi / 180); }
Tensor rad2deg(const Tensor& x) { return x * (180 / std::numbers::pi); }

Tensor trunc(const Tensor& x) {
  return is_floating(array_of(x, "trunc").dtype())
             ? where(x < 0, x.ceil(), x.floor())
             : x.clone();
}

Tensor round(const Tensor& x, RoundOptions options) {
  check_floating("round", x);
  const double unit =
      std::pow(10.0, std::abs(static_cast<double>(options.decimals)));
  const Tensor wide = widened(x);
  return (options.decimals < 0 ? (wide / unit).round() * unit
                               : (wide * unit).round() / unit)
      .to(x.dtype());
}

Tensor frac(const Tensor& x) {
  check_floating("frac", x);
  return x - trunc(x.detach());
}

Tensor logit(const Tensor& x, LogitOptions options) {
  return on_reals("logit", x, [&](const Tensor& x) {
    const double eps = options.eps.value_or(-1);
    return with_slope(
        "logit",
        eps < 0 ? x : where(x < eps, eps, where(x > 1 - eps, 1 - eps, x)),
        [](const Tensor& p) { return (p / (1 - p)).log(); },
        [](const Tensor& p) {
          return where((p < 0) | (p > 1), NAN, 1 / (p * (1 - p)).abs());
        });
  });
}

Tensor hypot(const Tensor& a, const Tensor& b) {
  return with_slopes(
      "hypot", a, b,
      [](const Tensor& a, const Tensor& b) {
        const Tensor large = maximum(a.abs(), b.abs());
        const Tensor ratio =
            minimum(a.abs(), b.abs()) / where(large == 0, 1, large);
        return where(a.isinf() | b.isinf(), INFINITY,
                     large * (1 + ratio.square()).sqrt());
      },
      [](const Tensor& g, const Tensor& a, const Tensor& b) -> TensorList {
        const Tensor length = hypot(a, b);
        return {g * (a / length), g * (b / length)};
      });
}

Tensor logaddexp(const Tensor& a, const Tensor& b) {
  return with_slopes(
      "logaddexp", a, b,
      [](const Tensor& a, const Tensor& b) {
        // Equal infinities have no difference.
        const Tensor gap = where(a == b, 0, (a - b).abs());
        return maximum(a, b) + (-gap).exp().log1p();
      },
      [](const Tensor& g, const Tensor& a, const Tensor& b) -> TensorList {
        return {g * (a - b).sigmoid(), g * (b - a).sigmoid()};
      });
}

Tensor xlogy(const TensorOrScalar& x, const TensorOrScalar& y) {
  return with_slopes(
      "xlogy", x, y,
      [](const Tensor& x, const Tensor& y) {
        return where((x == 0) & ~y.isnan(), 0, x * y.log());
      },
      [](const Tensor& g, const Tensor& x, const Tensor& y) -> TensorList {
        return {where((x == 0) & (y <= 0), 0, xlogy(g, y)), g * x / y};
      });
}

Tensor fmod(const Tensor& a, const TensorOrScalar& b) {
  return on_pair(
      "fmod", Op::kRemainder, a, b, [](const Tensor& a, const Tensor& b) {
        if (is_floating(a.dtype())) {
          return real_fmod(a, b);
        }
        const Tensor rest = a % b;
        return where((rest != 0) & ((rest < 0) != (a < 0)), rest - b, rest);
      });
}

Tensor signbit(const Tensor& x) {
  return is_floating(array_of(x, "signbit").dtype())
             ? (x < 0) | (1 / x.detach() < 0)
             : x < 0;
}

Tensor copysign(const Tensor& x, const TensorOrScalar& sign) {
  return with_slopes(
      "copysign", x, sign,
      [](const Tensor& x, const Tensor& sign) {
        return where(signbit(sign), -x.abs(), x.abs());
      },
      [](const Tensor& g, const Tensor& x, const Tensor& sign) -> TensorList {
        const Tensor slope = where(x == 0, 0, x.abs() / x);
        return {where(signbit(sign), -g, g) * slope, zeros_like(sign)};
      });
}

Tensor div(const Tensor& a, const TensorOrScalar& b, DivOptions options) {
  if (options.rounding_mode == RoundingMode::kNone) {
    return a / b;
  }
  return on_pair("div", Op::kFloorDivide, a, b,
                 [&](const Tensor& a, const Tensor& b) {
                   return rounded_quotient(a, b, options.rounding_mode);
                 });
}

Tensor clamp(const Tensor& x, const Tensor& min, const Tensor& max) {
  check_defined("clamp", x);
  if (!min.defined() && !max.defined()) {
    fail("clamp: needs a minimum, a maximum or both");
  }
  if (!min.defined() || !max.defined()) {
    return min.defined() ? maximum(x, min) : minimum(x, max);
  }
  Tensor clamped = minimum(maximum(x, min), max);
  if (!clamped.requires_grad()) {
    return clamped;
  }
  // Bounds that meet do not share a gradient: the one on x's side gets it all.
  const Tensor usual =
      where(min == max, where(x < min, min, where(x > max, max, x)), clamped);
  // Nor do NaNs share one, as they do in maximum().
  const Tensor at_nan = clamped.detach() + where((x < min) | (x > max), 0, x) +
                        where(max < min, max, 0);
  return where(clamped.isnan(), at_nan, usual).to(clamped.dtype());
}

Tensor logical_and(const Tensor& a, const Tensor& b) {
  return a.to(DType::kBool) * b.to(DType::kBool);
}

Tensor logical_or(const Tensor& a, const Tensor& b) {
  return a.to(DType::kBool) + b.to(DType::kBool);
}

Tensor logical_xor(const Tensor& a, const Tensor& b) {
  return a.to(DType::kBool) != b.to(DType::kBool);
}

Tensor bitwise_and(const TensorOrScalar& a, const TensorOrScalar& b) {
  return on_bits("bitwise_and", Op::kAdd, a, b, common_bits);
}

// A sum counts the common bits twice. Since it wraps, these two are exact.
Tensor bitwise_or(const TensorOrScalar& a, const TensorOrScalar& b) {
  return on_bits(
      "bitwise_or", Op::kAdd, a, b, [](const Tensor& a, const Tensor& b) {
        return a.dtype() == DType::kBool ? a + b : a + b - common_bits(a, b);
      });
}

Tensor bitwise_xor(const TensorOrScalar& a, const TensorOrScalar& b) {
  return on_bits(
      "bitwise_xor", Op::kAdd, a, b, [](const Tensor& a, const Tensor& b) {
        return a.dtype() == DType::kBool ? a != b
                                         : a + b - common_bits(a, b) * 2;
      });
}

Tensor bitwise_left_shift(const TensorOrScalar& a,
                          const TensorOrScalar& count) {
  return on_bits("bitwise_left_shift", Op::kPow, a, count,
                 [](const Tensor& a, const Tensor& count) {
                   return a * internal::power_of(2, count);
                 });
}

Tensor bitwise_right_shift(const TensorOrScalar& a,
                           const TensorOrScalar& count) {
  return on_bits(
      "bitwise_right_shift", Op::kPow, a, count,
      [](const Tensor& a, const Tensor& count) {
        const Tensor leaves_bits =
            (count >= 0) & (count < internal::traits(a.dtype()).digits);
        const Tensor divisor =
            internal::power_of(2, where(leaves_bits, count, 0));
        return where(leaves_bits,
                     internal::pointwise(Op::kFloorDivide, {a, divisor}),
                     -(a < 0).to(a.dtype()));
      });
}

Tensor isposinf(const Tensor& x) { return x.isinf() & (x > 0); }
Tensor isneginf(const Tensor& x) { return x.isinf() & (x < 0); }

Tensor isclose(const Tensor& a, const Tensor& b, CloseOptions options) {
  if (array_of(a, "isclose").dtype() != array_of(b, "isclose").dtype()) {
    fail("isclose: needs two tensors of one type, not ", a.dtype(), " and ",
         b.dtype());
  }
  if (!(options.rtol >= 0 && options.atol >= 0)) {
    fail("isclose: rtol ", options.rtol, " and atol ", options.atol,
         " must not be negative");
  }
  Tensor same = options.equal_nan ? (a == b) | (a.isnan() & b.isnan()) : a == b;
  if (options.rtol == 0 && options.atol == 0) {
    return same;
  }
  const Tensor x = a.detach() * 1.0, y = b.detach() * 1.0, gap = (x - y).abs();
  return same |
         (gap.isfinite() & (gap <= options.atol + (y * options.rtol).abs()));
}

bool allclose(const Tensor& a, const Tensor& b, CloseOptions options) {
  return isclose(a, b, options).all().item<bool>();
}

bool equal(const Tensor& a, const Tensor& b) {
  return shape_of("equal", a) == shape_of("equal", b) &&
         (a == b).all().item<bool>();
}

}  // namespace tandem
