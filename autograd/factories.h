// Making tensors. They are float32 and on the CPU unless a comment or the
// options say otherwise.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <type_traits>
#include <vector>

#include "autograd/tensor.h"

namespace tandem {

struct TensorOptions {
  std::optional<DType> dtype;
  std::optional<Device> device;
  bool requires_grad = false;
};

// From row-major values. A vector keeps its element type.
template <class T>
Tensor tensor(const std::vector<T>& values, const Shape& shape,
              TensorOptions options = {});
Tensor tensor(std::initializer_list<double> values, const Shape& shape,
              TensorOptions options = {});

Tensor zeros(const Shape& shape, TensorOptions options = {});
Tensor ones(const Shape& shape, TensorOptions options = {});
// float32, int64 or bool, as `value` is.
Tensor full(const Shape& shape, Scalar value, TensorOptions options = {});
Tensor arange(int64_t end, TensorOptions options = {});  // int64.

// Random numbers come from one RNG for the whole process. The same seed gives
// the same numbers whatever the thread count, and compiled or not.
void manual_seed(uint64_t seed);
Tensor get_rng_state();  // The state of that RNG.
void set_rng_state(const Tensor& state);
Tensor rand(const Shape& shape, TensorOptions options = {});   // In [0, 1).
Tensor randn(const Shape& shape, TensorOptions options = {});  // N(0, 1).
// int64, in [low, high).
Tensor randint(int64_t low, int64_t high, const Shape& shape,
               TensorOptions options = {});
Tensor randperm(int64_t count, TensorOptions options = {});  // int64.

// int64 [count] or [N, count]: classes drawn in proportion to `weights`, [C] or
// [N, C]. More than one can only be drawn with replacement.
Tensor multinomial(const Tensor& weights, int64_t count,
                   bool replacement = false);

// With the shape, layout, type and device of `like`.
Tensor zeros_like(const Tensor& like, TensorOptions options = {});
Tensor ones_like(const Tensor& like, TensorOptions options = {});
Tensor full_like(const Tensor& like, Scalar value, TensorOptions options = {});
Tensor rand_like(const Tensor& like, TensorOptions options = {});
Tensor randn_like(const Tensor& like, TensorOptions options = {});

namespace internal {
Tensor from_host(const void* values, size_t count, DType dtype,
                 const Shape& shape, TensorOptions options);
}  // namespace internal

template <class T>
Tensor tensor(const std::vector<T>& values, const Shape& shape,
              TensorOptions options) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<uint8_t> bytes(values.begin(), values.end());
    return internal::from_host(bytes.data(), bytes.size(), DType::kBool, shape,
                               options);
  } else {
    return internal::from_host(values.data(), values.size(),
                               internal::dtype_of<T>(), shape, options);
  }
}

}  // namespace tandem
