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

inline Vec keep_nan(Vec x, Vec result) {
  return IfThenElse(IsNaN(x), x, result);
}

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

inline Vec sqrt(Vec x) { return Sqrt(x); }
inline Vec cube(Vec x) { return Mul(Mul(x, x), x); }
inline Vec neg(Vec x) { return Neg(x); }
inline Vec abs(Vec x) { return Abs(x); }
inline Vec relu(Vec x) { return IfThenElse(Le(x, splat(0)), splat(0), x); }
inline Vec sign(Vec x) {
  const Vec unit = CopySignToAbs(splat(1), x);
  return IfThenElse(Gt(Abs(x), splat(0)), unit, splat(0));
}

inline Vec add(Vec a, Vec b) { return Add(a, b); }
inline Vec sub(Vec a, Vec b) { return Sub(a, b); }
inline Vec mul(Vec a, Vec b) { return Mul(a, b); }
inline Vec div(Vec a, Vec b) { return Div(a, b); }
inline Vec maximum(Vec a, Vec b) {
  return keep_nan(a, IfThenElse(Gt(a, b), a, b));
}
inline Vec minimum(Vec a, Vec b) {
  return keep_nan(a, IfThenElse(Lt(a, b), a, b));
}
inline Mask eq(Vec a, Vec b) { return Eq(a, b); }
inline Mask ne(Vec a, Vec b) { return Not(Eq(a, b)); }
inline Mask lt(Vec a, Vec b) { return Lt(a, b); }
inline Mask le(Vec a, Vec b) { return Le(a, b); }

inline Vec lerp(Vec start, Vec end, Vec weight) {
  const Mask near_start = Lt(Abs(weight), splat(0.5F));
  const Vec share = IfThenElse(near_start, weight, Sub(weight, splat(1)));
  return Add(IfThenElse(near_start, start, end), Mul(share, Sub(end, start)));
}

inline Vec where(Mask condition, Vec a, Vec b) {
  return IfThenElse(condition, a, b);
}
inline Vec from_bool(Mask x) { return IfThenElse(x, splat(1), splat(0)); }

// Each op, its formula, and the types of its elements. kCopy is from bools.
#undef TANDEM_FLOAT_FORMULAS
#define TANDEM_FLOAT_FORMULAS(X)             \
  X(kCopy, from_bool, float(bool))           \
  X(kNeg, neg, float(float))                 \
  X(kAbs, abs, float(float))                 \
  X(kSign, sign, float(float))               \
  X(kRelu, relu, float(float))               \
  X(kExp, exp, float(float))                 \
  X(kSqrt, sqrt, float(float))               \
  X(kCube, cube, float(float))               \
  X(kTanh, tanh, float(float))               \
  X(kSigmoid, sigmoid, float(float))         \
  X(kErf, erf, float(float))                 \
  X(kAdd, add, float(float, float))          \
  X(kSub, sub, float(float, float))          \
  X(kMul, mul, float(float, float))          \
  X(kDiv, div, float(float, float))          \
  X(kMaximum, maximum, float(float, float))  \
  X(kMinimum, minimum, float(float, float))  \
  X(kEq, eq, bool(float, float))             \
  X(kNe, ne, bool(float, float))             \
  X(kLt, lt, bool(float, float))             \
  X(kLe, le, bool(float, float))             \
  X(kLerp, lerp, float(float, float, float)) \
  X(kWhere, where, float(bool, float, float))
