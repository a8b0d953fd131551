// Enough of CUDA C++ for the host's compiler to take a kernel. It includes no
// header, which keeps each compilation short.
#pragma once

namespace tandem::internal::cuda::emulator {

struct Coordinates {
  unsigned x, y;
};

// What a running kernel asks of the emulator.
struct Runtime {
  Coordinates thread, block, block_size, grid_size;
  void* (*resolve)(const void* device, unsigned bytes, unsigned alignment);
  void (*barrier)();
  void (*shuffle_xor)(void* word, unsigned mask, unsigned gap);
};

}  // namespace tandem::internal::cuda::emulator

#ifdef TANDEM_IN_KERNEL
// NOLINTBEGIN(readability-identifier-naming, google-runtime-int): CUDA's names.
extern "C" {
[[gnu::used]] inline tandem::internal::cuda::emulator::Runtime* tandem_runtime;
}

#define __global__
#define __device__
#define __grid_constant__
#define __shared__ static
#define __launch_bounds__(threads, blocks)
#define threadIdx (tandem_runtime->thread)
#define blockIdx (tandem_runtime->block)
#define blockDim (tandem_runtime->block_size)
#define gridDim (tandem_runtime->grid_size)
#define __syncthreads() tandem_runtime->barrier()
#define __threadfence()
#define TANDEM_ACCESS(pointer) (*resolve(pointer))

template <class T>
T* resolve(T* device) {
  return static_cast<T*>(
      tandem_runtime->resolve(device, sizeof(T), alignof(T)));
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, unsigned gap) {
  static_assert(sizeof(T) == 8);
  tandem_runtime->shuffle_xor(&value, mask, gap);
  return value;
}

template <class T>
void atomicAdd(T* total, T value) {
  *total += value;
}

inline unsigned atomicInc(unsigned* place, unsigned last) {
  const unsigned old = *place;
  *place = old >= last ? 0 : old + 1;
  return old;
}

template <class T>
T atomicCAS(T* place, T expected, T value) {
  const T old = *place;
  *place = old == expected ? value : old;
  return old;
}

template <class T>
void atomicMax(T* place, T value) {
  *place = value > *place ? value : *place;
}

inline unsigned long long __umul64hi(unsigned long long a,
                                     unsigned long long b) {
  return (static_cast<__uint128_t>(a) * b) >> 64;
}

inline double __longlong_as_double(long long bits) {
  return __builtin_bit_cast(double, bits);
}

inline unsigned __float_as_uint(float x) {
  return __builtin_bit_cast(unsigned, x);
}

inline float __uint_as_float(unsigned bits) {
  return __builtin_bit_cast(float, bits);
}

#define TANDEM_MATH(name)                                       \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
TANDEM_MATH(cos)
TANDEM_MATH(erf)
TANDEM_MATH(exp)
TANDEM_MATH(expm1)
TANDEM_MATH(fabs)
TANDEM_MATH(floor)
TANDEM_MATH(log)
TANDEM_MATH(log1p)
TANDEM_MATH(log2)
TANDEM_MATH(rint)
TANDEM_MATH(sin)
TANDEM_MATH(sqrt)
TANDEM_MATH(tan)
TANDEM_MATH(tanh)

#define TANDEM_BINARY_MATH(name)                                            \
  inline float name(float a, float b) { return __builtin_##name##f(a, b); } \
  inline double name(double a, double b) { return __builtin_##name(a, b); }
TANDEM_BINARY_MATH(atan2)
TANDEM_BINARY_MATH(fmod)
TANDEM_BINARY_MATH(pow)
// NOLINTEND(readability-identifier-naming, google-runtime-int)
#endif
