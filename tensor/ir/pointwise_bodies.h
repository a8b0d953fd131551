// What each pointwise primitive computes, for every type and on every device.
// The CPU compiles this file (tensor/cpu/kernel/block_ops.cc), and its text
// opens each CUDA kernel. NVRTC has no standard headers, so it includes none.
//
// A body is called op_NAME, after the op's name in op.h, and is listed at the
// end. The build fails for an op that has none.

// NOLINTBEGIN(google-runtime-int)
using Int64 = long long;
using UInt64 = unsigned long long;
// NOLINTEND(google-runtime-int)

// Integers compute as unsigned, so that overflow wraps.
template <class T>
struct Traits {
  using Wrapping = UInt64;
  static constexpr bool kFloating = false;
};
template <>
struct Traits<float> {
  using Wrapping = float;
  static constexpr bool kFloating = true;
};
template <>
struct Traits<double> {
  using Wrapping = double;
  static constexpr bool kFloating = true;
};

template <class T>
__device__ auto wrapping(T x) {
  return static_cast<typename Traits<T>::Wrapping>(x);
}

template <class T>
__device__ bool is_nan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

template <class T>
__device__ bool is_negative(T x) {
  using Signed = decltype(x + Int64{});  // A float stays one.
  return Signed(x) < 0;
}

// clang-format off
template <class T> __device__ T op_neg(T x) { return T(-wrapping(x)); }
template <class T> __device__ T op_sign(T x) { return T(int{x > T{}} - int{is_negative(x)}); }
template <class T> __device__ T op_relu(T x) { return x <= T{} ? T{} : x; }
template <class T> __device__ T op_exp(T x) { return exp(x); }
template <class T> __device__ T op_log(T x) { return log(x); }
template <class T> __device__ T op_log1p(T x) { return log1p(x); }
template <class T> __device__ T op_log2(T x) { return log2(x); }
template <class T> __device__ T op_expm1(T x) { return expm1(x); }
template <class T> __device__ T op_sqrt(T x) { return sqrt(x); }
template <class T> __device__ T op_cube(T x) { return x * x * x; }
template <class T> __device__ T op_sin(T x) { return sin(x); }
template <class T> __device__ T op_cos(T x) { return cos(x); }
template <class T> __device__ T op_tan(T x) { return tan(x); }
template <class T> __device__ T op_tanh(T x) { return tanh(x); }
template <class T> __device__ T op_sigmoid(T x) { return 1 / (1 + exp(-x)); }
template <class T> __device__ T op_erf(T x) { return erf(x); }
template <class T> __device__ T op_erfc(T x) { return erfc(x); }
template <class T> __device__ T op_floor(T x) { return floor(x); }
template <class T> __device__ T op_round(T x) { return rint(x); }
template <class T> __device__ T op_add(T a, T b) { return T(wrapping(a) + wrapping(b)); }
template <class T> __device__ T op_sub(T a, T b) { return T(wrapping(a) - wrapping(b)); }
template <class T> __device__ T op_mul(T a, T b) { return T(wrapping(a) * wrapping(b)); }
template <class T> __device__ T op_div(T a, T b) { return a / b; }
template <class T> __device__ T op_atan2(T a, T b) { return atan2(a, b); }
template <class T> __device__ T op_maximum(T a, T b) { return a > b || is_nan(a) ? a : b; }
template <class T> __device__ T op_minimum(T a, T b) { return a < b || is_nan(a) ? a : b; }
template <class T> __device__ T op_bitwise_and(T a, T b) { return T(Int64(a) & Int64(b)); }
template <class T> __device__ bool op_eq(T a, T b) { return a == b; }
template <class T> __device__ bool op_ne(T a, T b) { return a != b; }
template <class T> __device__ bool op_lt(T a, T b) { return a < b; }
template <class T> __device__ bool op_le(T a, T b) { return a <= b; }
template <class T> __device__ T op_where(bool c, T a, T b) { return c ? a : b; }
template <class T> __device__ T op_lerp(T a, T b, T w) { return w > T(-0.5) && w < T(0.5) ? a + w * (b - a) : b + (w - 1) * (b - a); }
// clang-format on

template <class T>
__device__ T op_abs(T x) {
  if constexpr (Traits<T>::kFloating) {
    return fabs(x);
  } else {
    return Int64(x) < 0 ? op_neg(x) : x;
  }
}

// What is left by a division that rounds towards zero. An integer divisor of 0
// has been refused by then, or will be, and must not trap.
template <class T>
__device__ T truncated_rest(T a, T b) {
  if constexpr (Traits<T>::kFloating) {
    return fmod(a, b);
  } else {
    return Int64(b) == 0 || Int64(b) == -1 ? T{} : T(Int64(a) % Int64(b));
  }
}

// Whether that division rounded up.
template <class T>
__device__ bool is_past_floor(T rest, T b) {
  return rest != T{} && is_negative(rest) != is_negative(b);
}

template <class T>
__device__ T op_remainder(T a, T b) {
  const T rest = truncated_rest(a, b);
  return is_past_floor(rest, b) ? op_add(rest, b) : rest;
}

template <class T>
__device__ T op_floor_divide(T a, T b) {
  const T rest = truncated_rest(a, b);
  const int excess = is_past_floor(rest, b) ? 1 : 0;
  if constexpr (Traits<T>::kFloating) {
    return b == 0 ? a / b : rint((a - rest) / b) - excess;
  } else {
    return Int64(b) == 0 || Int64(b) == -1 ? op_mul(a, b)
                                           : T(Int64(a) / Int64(b) - excess);
  }
}

template <class T>
__device__ T op_pow(T base, T exponent) {
  if constexpr (Traits<T>::kFloating) {
    return pow(base, exponent);
  } else {
    Int64 remaining = exponent;
    if (remaining < 0 && Int64(base) != 1 && Int64(base) != -1) {
      return 0;
    }
    remaining = remaining < 0 ? remaining & 1 : remaining;
    UInt64 result = 1;
    for (UInt64 square = wrapping(base); remaining > 0; remaining /= 2) {
      result *= remaining % 2 == 1 ? square : 1;
      square *= square;
    }
    return T(result);
  }
}

// clang-format off
#define TANDEM_POINTWISE_BODIES(F) \
  F(neg) F(sign) F(relu) F(exp) F(log) F(log1p) F(sqrt) F(sin) \
  F(cos) F(tanh) F(sigmoid) F(erf) F(cube) F(add) F(sub) F(mul) F(div) \
  F(maximum) F(minimum) F(eq) F(ne) F(lt) F(le) F(where) F(lerp) \
  F(abs) F(pow) F(log2) F(expm1) F(tan) F(floor) F(round) F(atan2) \
  F(remainder) F(floor_divide) F(erfc) F(bitwise_and)
// clang-format on
