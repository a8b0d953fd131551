// The formulas that are the same in float32 and float64. Like
// float_formulas-inl.h, it has no include guard, and needs `Vec`, `Mask`,
// `splat` and Highway's names for the arithmetic.

inline Vec keep_nan(Vec x, Vec result) {
  return IfThenElse(IsNaN(x), x, result);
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
#undef TANDEM_ARITHMETIC
#define TANDEM_ARITHMETIC(X, T) \
  X(kCopy, from_bool, T(bool))  \
  X(kNeg, neg, T(T))            \
  X(kAbs, abs, T(T))            \
  X(kSign, sign, T(T))          \
  X(kRelu, relu, T(T))          \
  X(kSqrt, sqrt, T(T))          \
  X(kCube, cube, T(T))          \
  X(kAdd, add, T(T, T))         \
  X(kSub, sub, T(T, T))         \
  X(kMul, mul, T(T, T))         \
  X(kDiv, div, T(T, T))         \
  X(kMaximum, maximum, T(T, T)) \
  X(kMinimum, minimum, T(T, T)) \
  X(kEq, eq, bool(T, T))        \
  X(kNe, ne, bool(T, T))        \
  X(kLt, lt, bool(T, T))        \
  X(kLe, le, bool(T, T))        \
  X(kLerp, lerp, T(T, T, T))    \
  X(kWhere, where, T(bool, T, T))
