// Pointwise ops, and Python's operators.
#include "autograd/elementwise.h"
#include "autograd/ops.h"
#include "python/bindings/table.h"

namespace tandem::python {
namespace {

using Either = const TensorOrScalar&;
using Bound = std::optional<Scalar>;

const Rows kUnary(kBoth, [](Table& t) {
  // clang-format off
  for (const auto& [name, op] : std::map<std::string, Tensor (Tensor::*)() const>{
      {"abs", &Tensor::abs}, {"absolute", &Tensor::abs},
      {"atanh", &Tensor::atanh}, {"arctanh", &Tensor::atanh},
      {"ceil", &Tensor::ceil}, {"cos", &Tensor::cos}, {"erf", &Tensor::erf},
      {"erfinv", &Tensor::erfinv}, {"exp", &Tensor::exp},
      {"expm1", &Tensor::expm1}, {"floor", &Tensor::floor},
      {"log", &Tensor::log}, {"log1p", &Tensor::log1p}, {"log2", &Tensor::log2},
      {"logical_not", &Tensor::logical_not}, {"neg", &Tensor::neg},
      {"negative", &Tensor::neg}, {"reciprocal", &Tensor::reciprocal},
      {"relu", &Tensor::relu}, {"round", &Tensor::round},
      {"rsqrt", &Tensor::rsqrt}, {"sigmoid", &Tensor::sigmoid},
      {"sign", &Tensor::sign}, {"sgn", &Tensor::sign}, {"sin", &Tensor::sin},
      {"sqrt", &Tensor::sqrt}, {"square", &Tensor::square},
      {"tan", &Tensor::tan}, {"tanh", &Tensor::tanh}}) {
    // clang-format on
    t.with_in_place(name + "(input)", op);
  }
  t.with_in_place("round(input, *, decimals)",
                  [](T x, int64_t places) { return round(x, {places}); });
  t("isfinite(input)", &Tensor::isfinite);
  t("isinf(input)", &Tensor::isinf);
  t("isnan(input)", &Tensor::isnan);
  t.with_in_place("bitwise_not(input)", [](T x) { return ~x; });
  t.with_in_place("nan_to_num(input, nan=0.0, posinf=None, neginf=None)",
                  [](T x, std::optional<double> nan, std::optional<double> high,
                     std::optional<double> low) {
                    return x.nan_to_num({nan.value_or(0), high, low});
                  });
});

const Rows kBinary(kBoth, [](Table& t) {
  // clang-format off
  for (const auto& [name, op] : std::map<std::string, Tensor (Tensor::*)(Either) const>{
      {"eq", &Tensor::eq}, {"ne", &Tensor::ne}, {"not_equal", &Tensor::ne},
      {"lt", &Tensor::lt}, {"less", &Tensor::lt},
      {"le", &Tensor::le}, {"less_equal", &Tensor::le},
      {"gt", &Tensor::gt}, {"greater", &Tensor::gt},
      {"ge", &Tensor::ge}, {"greater_equal", &Tensor::ge},
      {"floor_divide", &Tensor::floor_divide},
      {"remainder", &Tensor::remainder}}) {
    // clang-format on
    t.with_in_place(name + "(input, other)", op);
  }
  t("add(input, other, *, alpha=None)",
    [](T x, Either y, Bound alpha) { return x.add(y, {alpha}); });
  t("add_(input, other, *, alpha=None)",
    [](T x, Either y, Bound alpha) { return x.add_(y, {alpha}); });
  t("add_(input, alpha, other)",
    [](T x, Scalar alpha, T y) { return x.add_(y, {alpha}); });
  for (const std::string name : {"sub", "subtract"}) {
    t(name + "(input, other, *, alpha=None)",
      [](T x, Either y, Bound alpha) { return x.sub(y, {alpha}); });
    t(name + "_(input, other, *, alpha=None)",
      [](T x, Either y, Bound alpha) { return x.sub_(y, {alpha}); });
  }
  for (const std::string name : {"mul", "multiply"}) {
    t(name + "(input, other)", [](Either x, Either y) { return x * y; });
    t(name + "_(input, other)", &Tensor::mul_);
  }
  for (const std::string name : {"div", "divide", "true_divide"}) {
    t(name + "(input, other)", [](Either x, Either y) { return x / y; });
    t(name + "_(input, other)", &Tensor::div_);
  }
  t.with_in_place("pow(input, exponent)", &Tensor::pow);
  t.with_in_place("atan2(input, other)", [](T y, T x) { return atan2(y, x); });
  t("arctan2(input, other)", [](T y, T x) { return atan2(y, x); });
  t("maximum(input, other)", [](T x, T y) { return maximum(x, y); });
  t("minimum(input, other)", [](T x, T y) { return minimum(x, y); });
  t("lerp(input, end, weight)", &Tensor::lerp);
  t("lerp_(input, end, weight)", &Tensor::lerp_);
  t("addcmul(input, tensor1, tensor2, *, value=1)",
    [](T x, T a, T b, Scalar value) { return x.addcmul(a, b, {value}); });
  t("addcdiv(input, tensor1, tensor2, *, value=1)",
    [](T x, T a, T b, Scalar value) { return x.addcdiv(a, b, {value}); });
  t("addcmul_(input, tensor1, tensor2, *, value=1)",
    [](T x, T a, T b, Scalar value) { return x.addcmul_(a, b, {value}); });
  t("addcdiv_(input, tensor1, tensor2, *, value=1)",
    [](T x, T a, T b, Scalar value) { return x.addcdiv_(a, b, {value}); });
  t("addcmul_(input, value, tensor1, tensor2)",
    [](T x, Scalar value, T a, T b) { return x.addcmul_(a, b, {value}); });
  t("addcdiv_(input, value, tensor1, tensor2)",
    [](T x, Scalar value, T a, T b) { return x.addcdiv_(a, b, {value}); });
  for (const std::string name : {"clamp", "clip"}) {
    t(name + "(input, min=None, max=None)", &Tensor::clamp);
    t(name + "_(input, min=None, max=None)", &Tensor::clamp_);
  }
  t.with_in_place("clamp_min(input, min)",
                  [](T x, T y) { return maximum(x, y); });
  t.with_in_place("clamp_max(input, max)",
                  [](T x, T y) { return minimum(x, y); });
  t.with_in_place("clamp_min(input, min)", &Tensor::clamp_min);
  t.with_in_place("clamp_max(input, max)", &Tensor::clamp_max);
});

const Rows kNumbersFirst(kFunction, [](Table& t) {
  t("add(input, other)", [](Scalar x, T y) { return x + y; });
  t("sub(input, other)", [](Scalar x, T y) { return x - y; });
  t("remainder(input, other)", [](Scalar x, T y) { return x % y; });
  t("pow(input, exponent)", internal::power_of);
  t("special_expit(input)", &Tensor::sigmoid);
  t("special_erf(input)", &Tensor::erf);
  t("special_erfinv(input)", &Tensor::erfinv);
  t("special_expm1(input)", &Tensor::expm1);
  t("special_log1p(input)", &Tensor::log1p);
});

const Rows kOperators(kMethod, [](Table& t) {
  t("__neg__(self)", &Tensor::neg);
  t("__pos__(self)", [](T x) { return x; });
  t("__abs__(self)", &Tensor::abs);
  t("__invert__(self)", [](T x) { return ~x; });
  t("__add__(self, other)", [](T x, Either y) { return x + y; });
  t("__sub__(self, other)", [](T x, Either y) { return x - y; });
  t("__mul__(self, other)", &Tensor::mul);
  t("__truediv__(self, other)", &Tensor::div);
  t("__floordiv__(self, other)", &Tensor::floor_divide);
  t("__mod__(self, other)", &Tensor::remainder);
  t("__pow__(self, other)", &Tensor::pow);
  t("__matmul__(self, other)", &Tensor::matmul);
  t("__radd__(self, other)", [](T x, Either y) { return y + x; });
  t("__rsub__(self, other)", [](T x, Either y) { return y - x; });
  t("__rmul__(self, other)", [](T x, Either y) { return y * x; });
  t("__rtruediv__(self, other)", [](T x, Either y) { return y / x; });
  t("__rmod__(self, other)", [](T x, Either y) { return y % x; });
  t("__rfloordiv__(self, other)",
    [](T x, Scalar y) { return (x.new_zeros({}) + y).floor_divide(x); });
  t("__rpow__(self, other)", [](T x, Either y) {
    return y.is_tensor() ? y.tensor().pow(x)
                         : internal::power_of(y.scalar(), x);
  });
  t("__iadd__(self, other)", [](T x, Either y) { return x.add_(y); });
  t("__isub__(self, other)", [](T x, Either y) { return x.sub_(y); });
  t("__imul__(self, other)", &Tensor::mul_);
  t("__itruediv__(self, other)", &Tensor::div_);
  t("__eq__(self, other)", &Tensor::eq);
  t("__ne__(self, other)", &Tensor::ne);
  t("__lt__(self, other)", &Tensor::lt);
  t("__le__(self, other)", &Tensor::le);
  t("__gt__(self, other)", &Tensor::gt);
  t("__ge__(self, other)", &Tensor::ge);
});

}  // namespace
}  // namespace tandem::python
