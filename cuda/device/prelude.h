// What every kernel's source starts with, after tensor/ir/pointwise_bodies.h.
// NVRTC has no standard headers.
//
// Each primitive is a function named after it. Conversions must agree with
// tensor/ir/half.h, and generators with tensor/ir/random_bits.h. Nothing here
// computes in float64 unless its operands are: most cards do that at a
// sixty-fourth of float32's speed.

using UInt16 = unsigned short;  // NOLINT(google-runtime-int)
using Int16 = short;            // NOLINT(google-runtime-int)
using UInt8 = unsigned char;
using Int8 = signed char;

// Types.

// The 16-bit floats, which convert to float for arithmetic. Both round ties to
// even.
struct Float16 {
  static __device__ Float16 from(float x) {
    Float16 rounded{};
#ifdef __CUDA_ARCH__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(rounded.bits) : "f"(x));
#else
    rounded.bits = __builtin_bit_cast(UInt16, static_cast<_Float16>(x));
#endif
    return rounded;
  }
  __device__ float widen() const {
    float wide = 0;
#ifdef __CUDA_ARCH__
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(bits));
#else
    wide = __builtin_bit_cast(_Float16, bits);
#endif
    return wide;
  }

  UInt16 bits;
};

struct BFloat16 {
  static __device__ BFloat16 from(float x) {
#if __CUDA_ARCH__ >= 800
    // Converting a pair is four times as fast as converting one. And with 0
    // for its lower half, the pair is already what `widen` returns.
    unsigned pair = 0;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(x), "f"(0.0F));
    __builtin_assume((pair & 0xffff) == 0);
    return {static_cast<UInt16>(pair >> 16)};
#else
    const unsigned all = __float_as_uint(x);
    return {static_cast<UInt16>(
        is_nan(x) ? 0x7fc0 : (all + 0x7fff + (all >> 16 & 1)) >> 16)};
#endif
  }
  __device__ float widen() const {
    return __uint_as_float(unsigned{bits} << 16);
  }

  UInt16 bits;
};

template <class T>
constexpr bool kIsHalf = false;
template <>
inline constexpr bool kIsHalf<Float16> = true;
template <>
inline constexpr bool kIsHalf<BFloat16> = true;

// A half type as float, and any other as it is.
template <class T>
__device__ auto widened(T x) {
  if constexpr (kIsHalf<T>) {
    return x.widen();
  } else {
    return x;
  }
}

template <class T>
using Wide = decltype(widened(T{}));

// The exponential, for operands that were stored as T. The quick form loses a
// few of float32's last bits, far fewer than a half type has lost already.
template <class T>
__device__ Wide<T> exp_for(Wide<T> x) {
  if constexpr (kIsHalf<T>) {
    return __expf(x);
  } else {
    return exp(x);
  }
}

constexpr Int64 kLowest = -0x7fffffffffffffff - 1;

template <class To, class From>
__device__ To op_copy(From x) {
  if constexpr (kIsHalf<From>) {
    return op_copy<To>(x.widen());
  } else if constexpr (kIsHalf<To>) {
    return To::from(float(x));
  } else if constexpr (Traits<From>::kFloating && !Traits<To>::kFloating &&
                       To(2) != To(1)) {  // Not bool.
    return To(x >= From(-0x1p63) && x < From(0x1p63) ? Int64(x) : kLowest);
  } else {
    return To(x);
  }
}

// Random numbers.

inline __device__ UInt64 random_bits(UInt64 key, UInt64 counter) {
  UInt64 z = key + (counter + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

template <class T>
__device__ T op_uniform(UInt64 key, UInt64 counter) {
  constexpr int kDigits = sizeof(T) == 4 ? 24 : 53;
  const UInt64 top = random_bits(key, counter) >> (64 - kDigits);
  return static_cast<T>(top) / static_cast<T>(Int64{1} << kDigits);
}

template <class T>
__device__ T op_normal(UInt64 key, UInt64 counter) {
  const UInt64 bits = random_bits(key, counter);
  const T radius = T((bits >> 32) + 1) * T(0x1p-32);
  const T turns = T(bits & 0xffffffff) * T(0x1p-32);
  return sqrt(-2 * log(radius)) * cos(2 * T(3.141592653589793) * turns);
}

template <class T>
__device__ T op_random_int(UInt64 key, UInt64 counter, UInt64 range) {
  return T(__umul64hi(random_bits(key, counter), range));
}

// Indices.

// A size that indices are divided by. A GPU has no instruction for that, so the
// host sends a reciprocal along, in the upper half: see `divisor_word`. Only
// numbers of 2^31 or more take a plain division.
template <class Index>
struct Divisor {
  // NOLINTNEXTLINE(google-explicit-constructor)
  __device__ operator Index() const {
    return Index(is_huge() ? (word >> 32 << 31) | (word & 0x7fffffff)
                           : word & 0x7fffffff);
  }

  friend __device__ Index operator/(Index n, Divisor d) {
    if (d.is_huge() || (sizeof(Index) > 4 && n >> 31 != 0)) {
      return n / Index(d);
    }
    const unsigned high =
        __umulhi(unsigned(n), static_cast<unsigned>(d.word >> 32));
    return Index((high + unsigned(n)) >> (32 - __clz(int(Index(d)) - 1)));
  }
  friend __device__ Index operator%(Index n, Divisor d) {
    return n - n / d * Index(d);
  }

  __device__ bool is_huge() const {
    return sizeof(Index) > 4 && (word & 0x80000000) != 0;
  }

  UInt64 word;
};

// A block has whole warps, at most kMaxThreads threads, and power-of-two
// dimensions. Kernels use __launch_bounds__(kMaxThreads, 1): without the 1,
// ptxas spills registers to fit more blocks on a multiprocessor.
constexpr unsigned kMaxThreads = 256;
constexpr unsigned kWarp = 32;

// A thread's index in its block, and the block's dimensions.
struct Seat {
  unsigned x, y, size_x, size_y;
};

inline __device__ Seat own_seat() {
  return {threadIdx.x, threadIdx.y, blockDim.x, blockDim.y};
}

// Views a 1-D block of kMaxThreads as rows of `size_x`, a power of two.
inline __device__ Seat seat_in_rows_of(int size_x) {
  const int shift = 31 - __clz(size_x);
  return {threadIdx.x & (size_x - 1), threadIdx.x >> shift,
          static_cast<unsigned>(size_x), kMaxThreads >> shift};
}

// This thread's global index in a 1-D launch.
template <class Index>
__device__ Index thread_number() {
  return Index(blockIdx.x) * Index(blockDim.x) + Index(threadIdx.x);
}
