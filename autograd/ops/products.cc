#include "autograd/products.h"

#include <algorithm>
#include <cstdlib>

#include "autograd/arranging.h"
#include "autograd/ops/common.h"
#include "autograd/ops/shape/views.h"

namespace tandem {
namespace {

Tensor plus_product(const char* op, const Tensor& given, const Tensor& product,
                    const AddmmOptions& options) {
  const Tensor input = autocast_operand("matmul", check_defined(op, given));
  if (input.dtype() != product.dtype() ||
      !broadcasts_to(input.shape(), product.shape())) {
    fail(op, ": cannot add ", input.dtype(), " ", input.shape(),
         " to the product, which is ", product.dtype(), " ", product.shape());
  }
  const auto weighted = [](const Tensor& x, Scalar factor) {
    return factor.to<double>() == 1 ? x
           : is_floating(x.dtype()) ? widened(x) * factor
                                    : x * factor.to<int64_t>();
  };
  const Tensor term = options.beta.to<double>() == 0
                          ? where(input.new_zeros({}, {DType::kBool}), input, 0)
                          : weighted(input, options.beta);
  return (weighted(product, options.alpha) + term).to(product.dtype());
}

// Under autocast, dot and tensordot take their wider operand's type.
Tensor product_in_widest(const Tensor& a, const Tensor& b) {
  const bool widens = is_autocast_enabled() && a.dtype() != b.dtype();
  const AutocastGuard off(DType::kFloat32);
  return widens ? matmul(widened(a), widened(b)) : matmul(a, b);
}

// A view of `x` with `dims` last.
Tensor with_last(const Tensor& x, const Dims& dims) {
  Dims places;
  for (int64_t d = -std::ssize(dims); d < 0; ++d) {
    places.push_back(d);
  }
  return movedim(x, dims, places);
}

}  // namespace

Tensor dot(const Tensor& a, const Tensor& b) {
  if (shape_of("dot", a).size() != 1 || shape_of("dot", b) != a.shape()) {
    fail("dot: expected two vectors of one length, but got ", a.shape(),
         " and ", b.shape());
  }
  return product_in_widest(a, b);
}

Tensor vdot(const Tensor& a, const Tensor& b) { return dot(a, b); }

Tensor mv(const Tensor& matrix, const Tensor& vector) {
  if (shape_of("mv", matrix).size() != 2 ||
      shape_of("mv", vector).size() != 1) {
    fail("mv: expected [M, K] and [K], but got ", matrix.shape(), " and ",
         vector.shape());
  }
  return matmul(matrix, vector);
}

Tensor inner(const Tensor& a, const Tensor& b) {
  if (shape_of("inner", a).empty() || shape_of("inner", b).empty()) {
    return a * b;
  }
  if (a.size(-1) != b.size(-1)) {
    fail("inner: the last sizes of ", a.shape(), " and ", b.shape(), " differ");
  }
  return tensordot(a, b, -1, -1);
}

Tensor addmm(const Tensor& input, const Tensor& a, const Tensor& b,
             AddmmOptions options) {
  return plus_product("addmm", input, mm(a, b), options);
}

Tensor addmv(const Tensor& input, const Tensor& matrix, const Tensor& vector,
             AddmmOptions options) {
  return plus_product("addmv", input, mv(matrix, vector), options);
}

Tensor baddbmm(const Tensor& input, const Tensor& a, const Tensor& b,
               AddmmOptions options) {
  return plus_product("baddbmm", input, bmm(a, b), options);
}

Tensor tensordot(const Tensor& a, const Tensor& b, int64_t dims) {
  if (dims < 0 || dims > std::min(a.dim(), b.dim())) {
    fail("tensordot: cannot sum over ", dims, " dimensions of ", a.shape(),
         " and ", b.shape());
  }
  Dims of_a, of_b;
  for (int64_t d = 0; d < dims; ++d) {
    of_a.push_back(d - dims);
    of_b.push_back(d);
  }
  return tensordot(a, b, of_a, of_b);
}

Tensor tensordot(const Tensor& a, const Tensor& b, const Dims& of_a,
                 const Dims& of_b) {
  if (of_a.size() != of_b.size()) {
    fail("tensordot: the dimensions ", of_a, " and ", of_b, " do not pair up");
  }
  const Shape summed = [&] {
    Shape sizes;
    for (size_t i = 0; i < of_a.size(); ++i) {
      sizes.push_back(broadcast_shapes("tensordot", {a.size(of_a[i])},
                                       {b.size(of_b[i])})[0]);
    }
    return sizes;
  }();
  Shape result;
  const auto as_rows = [&](const Tensor& x, const Dims& dims) {
    const Tensor moved = with_last(x, dims);
    Shape shape = moved.shape();
    const Shape kept(shape.begin(), shape.end() - dims.size());
    std::ranges::copy(summed, shape.begin() + kept.size());
    for (const int64_t size : kept) {
      result.push_back(size);
    }
    return moved.expand(shape).reshape({numel(kept), numel(summed)});
  };
  const Tensor left = as_rows(a, of_a), right = as_rows(b, of_b);
  return product_in_widest(left, right.t()).reshape(result);
}

Tensor kron(const Tensor& a, const Tensor& b) {
  const int64_t rank = std::max(a.dim(), b.dim());
  Shape coarse, fine, result;
  for (int64_t d = -rank; d < 0; ++d) {
    const int64_t blocks = -d <= a.dim() ? a.size(d) : 1;
    const int64_t within = -d <= b.dim() ? b.size(d) : 1;
    // Leaving out sizes of 1 keeps the rank low.
    if (blocks != 1) {
      coarse.push_back(blocks);
      fine.push_back(1);
    }
    if (within != 1) {
      coarse.push_back(1);
      fine.push_back(within);
    }
    result.push_back(blocks * within);
  }
  return (a.reshape(coarse) * b.reshape(fine)).reshape(result);
}

Tensor cross(const Tensor& a, const Tensor& b, std::optional<int64_t> dim) {
  const Shape shape = shape_of("cross", a);
  const int64_t d = dim ? wrap_dim("cross", *dim, shape)
                        : std::ranges::find(shape, 3) - shape.begin();
  if (d == a.dim() || b.dim() != a.dim() || a.size(d) != 3 || b.size(d) != 3 ||
      a.dtype() != b.dtype()) {
    fail("cross: needs one type, one rank and a dimension of size 3, but got ",
         a.dtype(), " ", shape, " and ", b.dtype(), " ", b.shape());
  }
  return in_float32("cross", a, b, [&](const Tensor& x, const Tensor& y) {
    return (x * y.roll(-1, d) - x.roll(-1, d) * y).roll(-1, d);
  });
}

Tensor diag(const Tensor& x, int64_t diagonal) {
  const size_t rank = shape_of("diag", x).size();
  if (rank != 1 && rank != 2) {
    fail("diag: expected a vector or a matrix, but got ", x.shape());
  }
  return rank == 1 ? diag_embed(x, {diagonal}) : x.diagonal({diagonal}).clone();
}

Tensor diag_embed(const Tensor& x, const DiagEmbedOptions& options) {
  Shape shape = shape_of("diag_embed", x);
  internal::existing_dim("diag_embed", -1, shape);
  // An offset beyond this fails as any size that is too large does.
  constexpr int64_t kFar = int64_t{1} << 60;
  shape.back() += std::abs(std::clamp(options.offset, -kFar, kFar));
  shape.push_back(shape.back());
  const Tensor matrices = x.new_zeros(shape);
  matrices.diagonal({options.offset, -2, -1}).copy_(x);
  return movedim(matrices, {-2, -1}, {options.dim1, options.dim2}).contiguous();
}

Tensor trace(const Tensor& matrix) {
  if (shape_of("trace", matrix).size() != 2) {
    fail("trace: expected a matrix, but got ", matrix.shape());
  }
  return matrix.diagonal().sum();
}

}  // namespace tandem
