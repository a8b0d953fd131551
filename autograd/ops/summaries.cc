// The functions of statistics.h that do not sort.
#include <array>

#include "autograd/elementwise.h"
#include "autograd/ops/common.h"
#include "autograd/ops/doubling.h"
#include "autograd/ops/shape/views.h"
#include "autograd/statistics.h"

namespace tandem {
namespace {

Extrema running_extremum(const char* op, const Tensor& x, int64_t dim,
                         bool smallest) {
  const size_t d = wrap_dim(op, dim, shape_of(op, x));
  if (x.dim() == 0 || x.numel() == 0) {
    return {x.clone(), zeros_like(x, {DType::kInt64})};
  }
  Shape along = Shape::filled(x.dim(), 1);
  along[d] = x.size(dim);
  const Tensor places = arange(x.size(dim), {.device = x.device()})
                            .reshape(along)
                            .expand(x.shape())
                            .contiguous();
  const Tensor indices = internal::scan_with(
      std::array{x.detach(), places}, dim,
      [&](const auto& earlier, const auto& later) {
        const Tensor wins =
            later[0].isnan() |
            (smallest ? later[0] <= earlier[0] : later[0] >= earlier[0]);
        return std::array{where(wins, later[0], earlier[0]),
                          where(wins, later[1], earlier[1])};
      })[1];
  return {gather_in_range(x, dim, indices), indices};
}

}  // namespace

Tensor count_nonzero(const Tensor& x, const Dims& dims) {
  return (check_defined("count_nonzero", x) != 0).sum(dims);
}

Tensor nansum(const Tensor& x, const Dims& dims, bool keepdim) {
  return check_defined("nansum", x)
      .masked_fill(x.isnan(), 0)
      .sum(dims, keepdim);
}

Tensor nanmean(const Tensor& x, const Dims& dims, bool keepdim) {
  check_floating("nanmean", x);
  return in_float32("nanmean", x, [&](const Tensor& wide) {
    return nansum(wide, dims, keepdim) / (~x.isnan()).sum(dims, keepdim);
  });
}

std::pair<Tensor, Tensor> std_mean(const Tensor& x, const Dims& dims,
                                   const VarOptions& options) {
  return {x.std(dims, options), x.mean(dims, options.keepdim)};
}

std::pair<Tensor, Tensor> var_mean(const Tensor& x, const Dims& dims,
                                   const VarOptions& options) {
  return {x.var(dims, options), x.mean(dims, options.keepdim)};
}

std::pair<Tensor, Tensor> aminmax(const Tensor& x, const Dims& dims,
                                  bool keepdim) {
  return {x.amin(dims, keepdim), x.amax(dims, keepdim)};
}

Tensor dist(const Tensor& a, const Tensor& b, double p) {
  return (a - b).norm(p);
}

Tensor renorm(const Tensor& x, double p, int64_t dim, double maxnorm) {
  check_floating("renorm", x);
  if (x.dim() < 2 || !(p > 0) || !(maxnorm >= 0)) {
    fail(
        "renorm: needs two or more dimensions, p > 0 and maxnorm >= 0, but "
        "got ",
        x.shape(), ", ", p, " and ", maxnorm);
  }
  Dims others;
  for (int64_t d = 0; d < x.dim(); ++d) {
    others.push_back(d);
  }
  others.erase(others.begin() + wrap_dim("renorm", dim, x.shape()));
  return in_float32(
      {"renorm", AutocastList::kFloat32}, x, [&](const Tensor& x) {
        const Tensor norms = x.norm(p, others, true);
        return x * where(norms > maxnorm, maxnorm / (norms + 1e-7), 1);
      });
}

Extrema cummax(const Tensor& x, int64_t dim) {
  return running_extremum("cummax", x, dim, /*smallest=*/false);
}

Extrema cummin(const Tensor& x, int64_t dim) {
  return running_extremum("cummin", x, dim, /*smallest=*/true);
}

Tensor logcumsumexp(const Tensor& x, int64_t dim) {
  check_floating("logcumsumexp", x);
  wrap_dim("logcumsumexp", dim, x.shape());
  return in_float32("logcumsumexp", x, [&](const Tensor& x) {
    return internal::scan_with(
        std::array{x.clone()}, dim, [](const auto& earlier, const auto& later) {
          // Two masked neighbours would send NaN back through logaddexp.
          const Tensor is_masked = isneginf(later[0]);
          return std::array{
              where(is_masked, earlier[0],
                    logaddexp(earlier[0], where(is_masked, 0, later[0])))};
        })[0];
  });
}

Tensor diff(const Tensor& x, const DiffOptions& options) {
  const auto& [n, dim, prepend, append] = options;
  internal::existing_dim("diff", dim, shape_of("diff", x));
  if (n < 0) {
    fail("diff: n must not be negative, but is ", n);
  }
  if (n == 0) {
    return x.clone();
  }
  Tensors pieces{prepend, x, append};
  std::erase_if(pieces, [](const Tensor& piece) { return !piece.defined(); });
  Tensor y = pieces.size() > 1 ? cat(pieces, dim) : x;
  for (int64_t round = 0; round < n && y.size(dim) > 0; ++round) {
    const Tensor later = y.slice(dim, 1), earlier = y.slice(dim, 0, -1);
    y = y.dtype() == DType::kBool ? later != earlier : later - earlier;
  }
  return y;
}

}  // namespace tandem
