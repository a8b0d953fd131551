// The ops that are functions and not methods of Tensor. Binary ones broadcast
// and promote types as PyTorch's do.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "autograd/tensor.h"

namespace tandem {

Tensor operator-(const Tensor& x);
Tensor operator+(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator-(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator*(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator/(const TensorOrScalar& a, const TensorOrScalar& b);
// With the sign of `b`, as in Python.
Tensor operator%(const TensorOrScalar& a, const TensorOrScalar& b);

// In place. x[indices] += y throws, since it would only change a copy.
Tensor operator+=(Tensor x, const TensorOrScalar& other);
Tensor operator-=(Tensor x, const TensorOrScalar& other);
Tensor operator*=(Tensor x, const TensorOrScalar& other);
Tensor operator/=(Tensor x, const TensorOrScalar& other);

// Element by element, giving a bool tensor.
Tensor operator==(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator!=(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator<(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator<=(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator>(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator>=(const TensorOrScalar& a, const TensorOrScalar& b);

// Of two bool tensors.
Tensor operator&(const Tensor& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Tensor& b);
Tensor operator~(const Tensor& x);  // Of bools, or of the bits of integers.

Tensor atan2(const Tensor& y, const Tensor& x);
Tensor maximum(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor minimum(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor where(const Tensor& condition, const TensorOrScalar& a,
             const TensorOrScalar& b);

Tensor matmul(const Tensor& a, const Tensor& b);
Tensor mm(const Tensor& a, const Tensor& b);     // [M, K] by [K, N].
Tensor bmm(const Tensor& a, const Tensor& b);    // [B, M, K] by [B, K, N].
Tensor outer(const Tensor& a, const Tensor& b);  // Of two vectors.

// einsum("bij,bkj->bik", {a, b}). It multiplies from left to right.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

struct CdistOptions {
  double p = 2;
};

// The distances [..., P, R] between the rows of [..., P, M] and [..., R, M].
Tensor cdist(const Tensor& a, const Tensor& b, CdistOptions options = {});

Tensor cat(const std::vector<Tensor>& tensors, int64_t dim = 0);
Tensor stack(const std::vector<Tensor>& tensors, int64_t dim = 0);

// A view with any strides, counted from the start of the tensor's memory. Its
// elements may coincide only through a stride of 0, and if `input` requires
// grad, not at all: then `input` must also be all of that memory.
Tensor as_strided(const Tensor& input, const Shape& size, const Shape& stride,
                  std::optional<int64_t> storage_offset = {});

namespace internal {
Tensor power_of(Scalar base, const Tensor& exponent);
}  // namespace internal

}  // namespace tandem
