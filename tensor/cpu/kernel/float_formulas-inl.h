// The float32 ops that generated code supports, as formulas on vectors. Two
// files include them, so that both round identically:
//
// - simd.cc, where a `Vec` is a register and the formulas compute, and
// - codegen/vector_code.cc, where it is a symbol and they write steps.
//
// So this file has no include guard. The includer supplies `Vec`, `Mask`,
// Highway's names for the arithmetic, and these two:
//
//   Vec splat(float value);
//   Vec low_bits_to_exponent(Vec x);  // Shifts the bits of x left by 23.

#include "tensor/cpu/kernel/arithmetic-inl.h"

// Coefficients are in ascending order of degree.
template <size_t kCount>
Vec polynomial(Vec x, const float (&coefficients)[kCount]) {
  Vec sum = splat(coefficients[kCount - 1]);
#pragma GCC unroll 8
  for (size_t i = kCount - 1; i > 0; --i) {
    sum = MulAdd(sum, x, splat(coefficients[i - 1]));
  }
  return sum;
}

// An odd function that rounds to 1 from `limit` on, as x P(x^2) / Q(x^2). The
// two below are minimax fits, with relative errors of 2e-8 before rounding.
template <size_t kCount>
Vec saturating(Vec x, float limit, const float (&p)[kCount],
               const float (&q)[kCount]) {
  const Vec size = Abs(x);
  const Vec square = Mul(x, x);
  const Vec ratio =
      Div(Mul(size, polynomial(square, p)), polynomial(square, q));
  const Vec bounded = IfThenElse(Gt(ratio, splat(1)), splat(1), ratio);
  return CopySignToAbs(IfThenElse(Ge(size, splat(limit)), splat(1), bounded),
                       x);
}

inline Vec tanh(Vec x) {
  return saturating(
      x, 9.02F, {1, 0.133826867, 0.0034974576, 2.063582e-5, 1.33842875e-8},
      {1, 0.467160076, 0.0258843601, 0.000328851718, 7.79024788e-7});
}

inline Vec erf(Vec x) {
  return saturating(x, 3.92F,
                    {1.12837923, 0.189879745, 0.0526793376, 0.00374284806,
                     0.000284339359, 2.05388278e-6},
                    {1, 0.501609504, 0.113891475, 0.0149240242, 0.00115693384,
                     3.81022764e-5});
}

// exp(x) is 2^n exp(r), for a whole n and a small r. Adding this rounds to a
// whole number n, and leaves the exponent of 2^n in the low bits.
inline constexpr float kShifter = 0x1.8p23F + 127;
inline constexpr float kLog2E = std::numbers::log2e_v<float>;
// ln 2 in two parts, of which the first multiplies exactly.
inline constexpr float kLn2High = 0.693359375F;
inline constexpr float kLn2Low = -2.12194440e-4F;

// 2^n can be out of range when exp(x) is not, so it is applied as two factors.
inline Vec exp(Vec x) {
  const Vec bounded = Min(Max(x, splat(-105)), splat(89));
  const Vec shifted = MulAdd(bounded, splat(kLog2E), splat(kShifter));
  const Vec n = Sub(shifted, splat(kShifter));
  const Vec r =
      NegMulAdd(n, splat(kLn2Low), NegMulAdd(n, splat(kLn2High), bounded));
  const Vec series = polynomial(
      r, {1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040});
  const Vec half = MulAdd(n, splat(0.5F), splat(kShifter));
  const Vec rest = Sub(shifted, Sub(half, splat(kShifter)));
  return keep_nan(x, Mul(Mul(series, low_bits_to_exponent(half)),
                         low_bits_to_exponent(rest)));
}

// exp(-x) need not be exact where it is subnormal, which saves work.
inline Vec sigmoid(Vec x) {
  const Vec bounded = Min(Max(x, splat(-89)), splat(87));
  const Vec shifted = NegMulAdd(bounded, splat(kLog2E), splat(kShifter));
  const Vec n = Sub(shifted, splat(kShifter));
  const Vec r =
      NegMulAdd(n, splat(kLn2Low), NegMulSub(n, splat(kLn2High), bounded));
  const Vec series =
      polynomial(r, {1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720});
  const Vec sum = MulAdd(series, low_bits_to_exponent(shifted), splat(1));
  return keep_nan(x, Div(splat(1), sum));
}

// Each op, its formula, and the types of its elements.
#undef TANDEM_FLOAT_FORMULAS
#define TANDEM_FLOAT_FORMULAS(X)     \
  TANDEM_ARITHMETIC(X, float)        \
  X(kExp, exp, float(float))         \
  X(kTanh, tanh, float(float))       \
  X(kSigmoid, sigmoid, float(float)) \
  X(kErf, erf, float(float))
