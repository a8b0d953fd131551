// Making tensors. They are of the default type, float32 at first, and on the
// CPU, unless a comment or the options say otherwise.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <type_traits>
#include <vector>

#include "autograd/tensor.h"

namespace tandem {

namespace internal {
template <class T>
concept Number = std::is_arithmetic_v<T>;
}  // namespace internal

// From row-major values. A vector keeps its element type.
template <class T>
Tensor tensor(const std::vector<T>& values, const Shape& shape,
              TensorOptions options = {});
// A list in braces is of the default type, whole numbers too. So a list of
// integers that it would round is an error, unless the options name a type.
Tensor tensor(std::initializer_list<Scalar> values, const Shape& shape,
              TensorOptions options = {});
template <std::same_as<double> T>
Tensor tensor(std::initializer_list<T> values, const Shape& shape,
              TensorOptions options = {}) {
  options.dtype = options.dtype.value_or(get_default_dtype());
  return tensor(std::vector(values), shape, options);
}
// 1-d.
template <class T>
Tensor tensor(const std::vector<T>& values) {
  return tensor(values, Shape{static_cast<int64_t>(values.size())});
}
inline Tensor tensor(std::initializer_list<Scalar> values) {
  return tensor(values, Shape{static_cast<int64_t>(values.size())});
}
template <std::same_as<double> T>
Tensor tensor(std::initializer_list<T> values) {
  return tensor(values, Shape{static_cast<int64_t>(values.size())});
}
// 0-d: of the default type, int64 or bool, as `value` is.
template <internal::Number T>
Tensor tensor(T value, TensorOptions options = {});

// Wraps row-major memory on the CPU, with no copy. It keeps `owner` for as long
// as it needs the memory. Both sides see each other's writes, though yours are
// not seen by autograd's version checks. A compiled call copies what it reads
// there, and each of its own writes to it is a graph break.
template <class T>
Tensor from_blob(T* data, const Shape& shape,
                 const std::shared_ptr<void>& owner = {});

Tensor zeros(const Shape& shape, TensorOptions options = {});
Tensor ones(const Shape& shape, TensorOptions options = {});
// Of the default type, int64 or bool, as `value` is.
Tensor full(const Shape& shape, Scalar value, TensorOptions options = {});
Tensor arange(int64_t end, TensorOptions options = {});  // int64.
// Of the default type if any number is real, and else int64. For an integer
// type, a real start and step are truncated once they have given the length.
template <internal::Number A, internal::Number B, internal::Number C>
Tensor arange(A start, B end, C step, TensorOptions options = {});
template <internal::Number A, internal::Number B>
Tensor arange(A start, B end, TensorOptions options = {}) {
  return arange(start, end, 1, options);
}
template <std::floating_point T>
Tensor arange(T end, TensorOptions options = {}) {
  return arange(0, end, 1, options);
}
// For an integer type, the ends are truncated first.
Tensor linspace(double start, double end, int64_t steps,
                TensorOptions options = {});
Tensor eye(int64_t size, TensorOptions options = {});
template <std::integral T>
Tensor eye(int64_t rows, T columns, TensorOptions options = {});
// These two give zeros: nothing is ever left uninitialised.
Tensor empty(const Shape& shape, TensorOptions options = {});
Tensor empty_like(const Tensor& like, TensorOptions options = {});

enum class Indexing { kIJ, kXY };
struct MeshgridOptions {
  Indexing indexing = Indexing::kIJ;
};
// Each vector as a view over the grid that they all span.
Tensors meshgrid(const Tensors& vectors, MeshgridOptions options = {});

// Random numbers come from one RNG for the whole process, or from a Generator.
// The same seed gives the same numbers whatever the thread count, and compiled
// or not. Without one, each run draws numbers of its own.
void manual_seed(uint64_t seed);
Tensor get_rng_state();  // The state of that RNG.
void set_rng_state(const Tensor& state);
Tensor rand(const Shape& shape, TensorOptions options = {});   // In [0, 1).
Tensor randn(const Shape& shape, TensorOptions options = {});  // N(0, 1).
// int64, in [low, high).
Tensor randint(int64_t low, int64_t high, const Shape& shape,
               TensorOptions options = {});
inline Tensor randint(int64_t high, const Shape& shape,
                      TensorOptions options = {}) {
  return randint(0, high, shape, options);
}
Tensor randperm(int64_t count, TensorOptions options = {});  // int64.

struct MultinomialOptions {
  bool replacement = false;
  GeneratorRef generator;
};

// int64 [count] or [N, count]: classes drawn in proportion to `weights`, [C] or
// [N, C].
Tensor multinomial(const Tensor& weights, int64_t count,
                   const MultinomialOptions& options = {});

// Ones with these probabilities, and otherwise zeros.
Tensor bernoulli(const Tensor& probabilities);

// With the shape, layout, type and device of `like`.
Tensor zeros_like(const Tensor& like, TensorOptions options = {});
Tensor ones_like(const Tensor& like, TensorOptions options = {});
Tensor full_like(const Tensor& like, Scalar value, TensorOptions options = {});
Tensor rand_like(const Tensor& like, TensorOptions options = {});
Tensor randn_like(const Tensor& like, TensorOptions options = {});

namespace internal {
Tensor from_host(const void* values, size_t count, DType dtype,
                 const Shape& shape, TensorOptions options);
Tensor from_memory(void* data, DType dtype, const Shape& shape,
                   const std::shared_ptr<void>& owner);
Tensor number_on_host(Scalar value, TensorOptions options);
Tensor progression(Scalar start, Scalar end, Scalar step,
                   TensorOptions options);
Tensor identity(int64_t rows, int64_t columns, TensorOptions options);
}  // namespace internal

template <internal::Number T>
Tensor tensor(T value, TensorOptions options) {
  return internal::number_on_host(value, options);
}

template <class T>
Tensor from_blob(T* data, const Shape& shape,
                 const std::shared_ptr<void>& owner) {
  return internal::from_memory(data, internal::dtype_of<T>(), shape, owner);
}

template <internal::Number A, internal::Number B, internal::Number C>
Tensor arange(A start, B end, C step, TensorOptions options) {
  return internal::progression(start, end, step, options);
}

template <std::integral T>
Tensor eye(int64_t rows, T columns, TensorOptions options) {
  return internal::identity(rows, columns, options);
}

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
