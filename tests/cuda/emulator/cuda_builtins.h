// Declares what NVRTC has built in, so that the host's compiler and the linter
// can read cuda/device. Nothing here is defined: the code never runs.
#pragma once

// NOLINTBEGIN(readability-identifier-naming, google-runtime-int): CUDA's names.
#define __global__
#define __device__
#define __forceinline__ inline
#define __grid_constant__
#define __shared__ static
#define memcpy __builtin_memcpy
#define __launch_bounds__(threads, blocks)

struct dim3 {
  unsigned x, y;
};
extern const dim3 threadIdx, blockIdx, blockDim, gridDim;

void __syncthreads();
void __syncwarp();
void __threadfence();

template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int width = 32);
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned gap, int width = 32);
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned gap, int width = 32);
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int gap, int width = 32);

template <class T>
T atomicAdd(T* total, T value);
template <class T>
T atomicCAS(T* place, T expected, T value);
template <class T>
T atomicMax(T* place, T value);
unsigned atomicInc(unsigned* place, unsigned last);

unsigned __umulhi(unsigned a, unsigned b);
unsigned long long __umul64hi(unsigned long long a, unsigned long long b);
int __clz(int x);
float __expf(float x);
unsigned __float_as_uint(float x);
float __uint_as_float(unsigned bits);

#define TANDEM_MATH(name)                                       \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
TANDEM_MATH(cos)
TANDEM_MATH(erf)
TANDEM_MATH(erfc)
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
TANDEM_BINARY_MATH(fmax)
TANDEM_BINARY_MATH(fmod)
TANDEM_BINARY_MATH(pow)
// NOLINTEND(readability-identifier-naming, google-runtime-int)
