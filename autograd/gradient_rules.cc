#include "autograd/gradient_rules.h"

#include <cmath>
#include <numbers>

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/ops/nn/routines.h"
#include "autograd/ops/primitives.h"
#include "autograd/precision.h"

namespace tandem::internal {
namespace {

using T = const Terms&;

// What a formula for y = op(a, b, c) reads.
constexpr unsigned kA = reads_operand(0);
constexpr unsigned kB = reads_operand(1);
constexpr unsigned kC = reads_operand(2);
constexpr unsigned kY = reads_result(0);
constexpr unsigned kEverything = ~0U;

constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;  // At 0.

GradientRule rule(InputRule a, InputRule b = {}, InputRule c = {}) {
  return {{a, b, c}};
}
GradientRule jointly(JointRule rule) { return {.joint = rule}; }

Tensor same(T t) { return t.g; }
Tensor negated(T t) { return -t.g; }

// The next three formulas compute in float32, since a half type would round a
// base of 0.999 to 1, and overflow in a square. The engine rounds their
// results.
Tensor wide(const TensorOrScalar& value, T t) {
  const DType dtype = widened(t.g.dtype());
  return value.is_tensor() ? value.tensor().to(dtype)
                           : full({}, value.scalar(), {dtype, t.g.device()});
}

// The inner `where` keeps 1 / 0 out of the second derivative of a.pow(0).
Tensor pow_base(T t) {
  const Tensor b = wide(t.b, t);
  const Tensor flat = b == 0;
  return wide(t.g, t) *
         where(flat, 0, b * wide(t.a, t).pow(where(flat, 0, b - 1)));
}

Tensor pow_exponent(T t) {
  const Tensor a = wide(t.a, t);
  return wide(t.g, t) * t.y * where((a == 0) * (t.b >= 0), 1, a).log();
}

// The gradient divided by a^2 + b^2, or 0 at the origin.
Tensor over_radius(T t) {
  const Tensor squares = wide(t.a, t).square() + wide(t.b, t).square();
  return t.g / where(squares == 0, INFINITY, squares);
}

// For maximum and minimum: none where this operand loses, and half at a tie.
Tensor unless(const Tensor& loses, T t) {
  return where(loses, 0, where(t.a == t.b, t.g * 0.5, t.g));
}

// The elements that equal the maximum share its gradient equally.
Tensor max_input(T t) {
  const Tensor peaks = t.a == t.y;
  return t.g / reduce(Op::kSum, peaks, t.y.shape()) * peaks;
}

Tensor transposed(const TensorOrScalar& matrix) {
  return matrix.tensor().transpose(-1, -2);
}

// Gives the gradient of a transposed operand, such as a linear layer's weight,
// that operand's layout, which saves copying it later.
Tensor product_like_input(T t, const Tensor& left, const Tensor& right) {
  const size_t last = t.input.strides.size() - 1;
  return t.input.strides[last - 1] < t.input.strides[last]
             ? transposed(matrix_product(transposed(right), transposed(left)))
             : matrix_product(left, right);
}

// The convolution or pooling `op` of a and b, in the shape of the operand.
Tensor windowed(Op op, const TensorOrScalar& a, const TensorOrScalar& b, T t) {
  return conv_or_pool(info(op).name, op, a.tensor(), b.tensor(), t.window,
                      t.input.shape);
}

Tensor indexed(Op op, T t) {
  return gather_or_scatter(info(op).name, op, t.g, t.b.tensor(), t.input.shape);
}

// Unlike kMax's rule, this sends the whole gradient to the element whose index
// the op returned.
TensorList extremum_input(const FunctionContext& context) {
  return {gather_or_scatter("scatter_add", Op::kScatterAdd, context.grad(),
                            context.saved(0), context.input_shape(0))};
}

}  // namespace

// There is no default case, so a new primitive does not compile without a rule.
GradientRule gradient_rule(Op op) {
  using enum Op;
  // clang-format off
  switch (op) {
    case kCopy:    return rule({0, same});
    case kNeg:     return rule({0, negated});
    case kAbs:     return rule({kA, [](T t) { return t.g * t.a.tensor().sign(); }});
    case kSign: case kFloor: case kRound:
                   return rule({0, [](T t) { return zeros_like(t.g); }});
    case kRelu:    return rule({kY, [](T t) { return where(t.y <= 0, 0, t.g); }});
    case kExp:     return rule({kY, [](T t) { return t.g * t.y; }});
    case kLog:     return rule({kA, [](T t) { return t.g / t.a; }});
    case kLog1p:   return rule({kA, [](T t) { return t.g / (t.a + 1); }});
    case kLog2:    return rule({kA, [](T t) { return t.g / (t.a * std::numbers::ln2); }});
    case kExpm1:   return rule({kY, [](T t) { return t.g * (t.y + 1); }});
    case kSqrt:    return rule({kY, [](T t) { return t.g / (2 * t.y); }});
    case kSin:     return rule({kA, [](T t) { return t.g * t.a.tensor().cos(); }});
    case kCos:     return rule({kA, [](T t) { return -t.g * t.a.tensor().sin(); }});
    case kTan:     return rule({kY, [](T t) { return t.g * (1 + t.y * t.y); }});
    case kTanh:    return rule({kY, [](T t) { return t.g * (1 - widened(t.y).square()); }});
    case kSigmoid: return rule({kY, [](T t) { return t.g * (1 - t.y) * t.y; }});
    case kCube:    return rule({kA, [](T t) { return t.g * (t.a * t.a * 3); }});
    case kErf:     return rule({kA, [](T t) { return t.g * (-(t.a * t.a)).exp() * kErfSlope; }});
    case kErfc:    return rule({kA, [](T t) { return t.g * (-(t.a * t.a)).exp() * -kErfSlope; }});
    case kAdd:     return rule({0, same}, {0, same});
    case kSub:     return rule({0, same}, {0, negated});
    case kMul:     return rule({kB, [](T t) { return t.g * t.b; }},
                               {kA, [](T t) { return t.g * t.a; }});
    case kDiv:     return rule({kB, [](T t) { return t.g / t.b; }},
                               {kA | kB, [](T t) { return -t.g * (t.a / widened(t.b.tensor()) / t.b); }});
    case kRemainder:
                   return rule({0, same},
                               {kA | kB, [](T t) { return -t.g * pointwise(kFloorDivide, {t.a, t.b}); }});
    case kAtan2:   return rule({kA | kB, [](T t) { return over_radius(t) * t.b; }},
                               {kA | kB, [](T t) { return -over_radius(t) * t.a; }});
    case kPow:     return rule({kA | kB, pow_base}, {kA | kB | kY, pow_exponent});
    case kMaximum: return rule({kA | kB, [](T t) { return unless(t.a < t.b, t); }},
                               {kA | kB, [](T t) { return unless(t.a > t.b, t); }});
    case kMinimum: return rule({kA | kB, [](T t) { return unless(t.a > t.b, t); }},
                               {kA | kB, [](T t) { return unless(t.a < t.b, t); }});
    case kWhere:   return rule({},
                               {kA, [](T t) { return where(t.a.tensor(), t.g, 0); }},
                               {kA, [](T t) { return where(t.a.tensor(), 0, t.g); }});
    case kLerp:    return rule({kC, [](T t) { return t.g - t.g * t.c; }},
                               {kC, [](T t) { return t.g * t.c; }},
                               {kA | kB, [](T t) { return t.g * (t.b - t.a); }});
    case kSum:     return rule({0, [](T t) { return t.g.expand(t.input.shape); }});
    case kMax:     return rule({kA | kY, max_input});
    case kMatmul:
      return rule({kB, [](T t) { return product_like_input(t, t.g, transposed(t.b)); }},
                  {kA, [](T t) { return product_like_input(t, transposed(t.a), t.g); }});

    // Each of these three is linear in both operands, and the other two are its
    // transposes. So are the two pooling ops, given the image.
    case kConv:
      return rule({kB, [](T t) { return windowed(kConvInputGrad, t.g, t.b, t); }},
                  {kA, [](T t) { return windowed(kConvWeightGrad, t.g, t.a, t); }});
    case kConvInputGrad:
      return rule({kB, [](T t) { return windowed(kConv, t.g, t.b, t); }},
                  {kA, [](T t) { return windowed(kConvWeightGrad, t.a, t.g, t); }});
    case kConvWeightGrad:
      return rule({kB, [](T t) { return windowed(kConv, t.b, t.g, t); }},
                  {kA, [](T t) { return windowed(kConvInputGrad, t.a, t.g, t); }});
    case kPoolSelect:
      return rule({kB, [](T t) { return windowed(kPoolScatter, t.g, t.b, t); }});
    case kPoolScatter:
      return rule({kB, [](T t) { return windowed(kPoolSelect, t.g, t.b, t); }});
    case kGather:
      return rule({kB, [](T t) { return indexed(kScatterAdd, t); }});
    case kScatterAdd:
      return rule({kB, [](T t) { return indexed(kGather, t); }});
    case kExtremum:
      return jointly({reads_result(1), extremum_input});
    case kScan:
      return jointly({kB | kY, scan_gradients});
    case kAttention:
      return jointly({kEverything, attention_gradients});
    case kResample:
      return jointly({0, resample_gradient});

    case kEq: case kNe: case kLt: case kLe: case kFloorDivide: case kArgsort:
    case kBitwiseAnd: case kIota: case kUniform: case kNormal: case kRandomInt:
    case kPutRows:  // It writes in place, and put_rows.cc has its node.
    case kMatmulSum: case kPackMatrix: case kPackedMatmul:  // Passes make them.
    case kCheckRange:
    case kRecurrent:  // Their composites give the gradients.
    case kAvgPool:
    case kCrossEntropy:
    case kAttentionGrad: case kCrossEntropyGrad:  // Composites give second derivatives.
      return {};
  }
  // clang-format on
  __builtin_unreachable();
}

}  // namespace tandem::internal
