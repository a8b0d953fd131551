// Reductions, sorting and products of matrices.
#include "autograd/ops.h"
#include "autograd/statistics.h"
#include "python/bindings/table.h"

namespace tandem::python {
namespace {

using Dim = std::optional<int64_t>;
using Type = std::optional<DType>;

// An op with PyTorch's `dtype=`, which it both computes in and gives.
Tensor in_type(T x, Type dtype, const auto& op) {
  return dtype ? op(x.to(*dtype)).to(*dtype) : op(x);
}

template <auto kOp>
Tensor typed_reduction(T x, const Dims& dims, bool keepdim, Type dtype) {
  return in_type(x, dtype, [&](T y) { return (y.*kOp)(dims, keepdim); });
}

template <auto kOp>
Tensor typed_along(T x, int64_t dim, Type dtype) {
  return in_type(x, dtype, [&](T y) { return (y.*kOp)(dim); });
}

// Binds a variance or a standard deviation, with or without the mean.
template <auto kOp>
void bind_spread(Table& t, const std::string& name) {
  t(name +
        "(input, dim=None, unbiased=None, keepdim=False, *, correction=None)",
    [](T x, const Dims& dims, std::optional<bool> unbiased, bool keepdim,
       std::optional<double> correction) {
      const double lost = correction.value_or(unbiased.value_or(true));
      return std::invoke(kOp, x, dims, VarOptions{lost, keepdim});
    });
  t(name + "(input, unbiased)", [](T x, bool unbiased) {
    return std::invoke(kOp, x, Dims(), VarOptions{unbiased ? 1.0 : 0.0});
  });
}

// For these two, unlike sum(), an empty list of dimensions means none.
template <auto kOp>
Tensor truth(T x, const std::optional<Dims>& dims, bool keepdim) {
  return dims && dims->empty() ? (x.unsqueeze(0).*kOp)(0, false)
                               : (x.*kOp)(dims.value_or(Dims()), keepdim);
}

Tensor arg_extreme(T x, Dim dim, bool keepdim, bool largest) {
  if (dim) {
    return largest ? x.argmax(*dim, keepdim) : x.argmin(*dim, keepdim);
  }
  return (largest ? x.argmax() : x.argmin())
      .view(Shape::filled(keepdim ? x.dim() : 0, 1));
}

// `order` is a number, None or "fro".
Tensor vector_norm(T x, const Object& order, const Dims& dims, bool keepdim,
                   Type dtype) {
  const bool is_named = PyUnicode_Check(order.get());
  const double p =
      is_named ? choice<double>("ord", order.str(), {{"fro", 2}})
               : expect<std::optional<double>>("ord", order.get()).value_or(2);
  return in_type(x, dtype, [&](T y) { return y.norm(p, dims, keepdim); });
}

Tensor linalg_norm(T x, const Object& order, const Dims& dims, bool keepdim,
                   Type dtype) {
  const int64_t rank = dims.empty() ? x.dim() : std::ssize(dims);
  const bool is_plain = order.is_none()                ? dims.size() <= 2
                        : PyUnicode_Check(order.get()) ? rank == 2
                                                       : rank == 1;
  if (!is_plain) {
    unsupported(concat("linalg.norm with ord=", order.str(), " over ", rank,
                       " dimensions"));
  }
  return vector_norm(x, order, dims, keepdim, dtype);
}

const Rows kReductions(kBoth, [](Table& t) {
  const std::string over = "(input, dim=None, keepdim=False";
  t("sum" + over + ", *, dtype=None)", typed_reduction<&Tensor::sum>);
  t("mean" + over + ", *, dtype=None)", typed_reduction<&Tensor::mean>);
  t("prod" + over + ", *, dtype=None)",
    [](T x, Dim dim, bool keepdim, Type dtype) {
      return in_type(x, dtype, [&](T y) {
        return dim ? y.prod(*dim, keepdim) : y.prod();
      });
    });
  t("amax" + over + ")", &Tensor::amax);
  t("amin" + over + ")", &Tensor::amin);
  t("any" + over + ")", truth<&Tensor::any>);
  t("all" + over + ")", truth<&Tensor::all>);
  t("argmax" + over + ")", [](T x, Dim dim, bool keepdim) {
    return arg_extreme(x, dim, keepdim, true);
  });
  t("argmin" + over + ")", [](T x, Dim dim, bool keepdim) {
    return arg_extreme(x, dim, keepdim, false);
  });
  t("logsumexp(input, dim, keepdim=False)", &Tensor::logsumexp);
  bind_spread<&Tensor::var>(t, "var");
  bind_spread<&Tensor::std>(t, "std");
  bind_spread<var_mean>(t, "var_mean");
  bind_spread<std_mean>(t, "std_mean");
  t("norm(input, p='fro', dim=None, keepdim=False, *, dtype=None)",
    vector_norm);
  t("max(input)", [](T x) { return x.max(); });
  t("min(input)", [](T x) { return x.min(); });
  t("max(input, other)", [](T x, T y) { return x.max(y); });
  t("min(input, other)", [](T x, T y) { return x.min(y); });
  t("max(input, dim, keepdim=False)",
    [](T x, int64_t dim, bool keepdim) { return x.max(dim, keepdim); });
  t("min(input, dim, keepdim=False)",
    [](T x, int64_t dim, bool keepdim) { return x.min(dim, keepdim); });
  t("cumsum(input, dim, *, dtype=None)", typed_along<&Tensor::cumsum>);
  t("cumprod(input, dim, *, dtype=None)", typed_along<&Tensor::cumprod>);
  t("softmax(input, dim, dtype=None)",
    [](T x, int64_t dim, Type dtype) { return x.softmax(dim, {dtype}); });
  t("log_softmax(input, dim, dtype=None)",
    [](T x, int64_t dim, Type dtype) { return x.log_softmax(dim, {dtype}); });
  t("sort(input, dim=-1, descending=False, *, stable=None)",
    [](T x, int64_t dim, bool descending, std::optional<bool>) {
      return x.sort(dim, {descending});
    });
  t("argsort(input, dim=-1, descending=False, *, stable=None)",
    [](T x, int64_t dim, bool descending, std::optional<bool>) {
      return x.argsort(dim, {descending});
    });
  t("topk(input, k, dim=-1, largest=True, sorted=True)",
    [](T x, int64_t k, int64_t dim, bool largest, bool) {
      return x.topk(k, dim, {largest});
    });

  t("matmul(input, other)", &Tensor::matmul);
  t("mm(input, mat2)", &Tensor::mm);
  t("bmm(input, mat2)", &Tensor::bmm);
  t("outer(input, vec2)", outer);
  t("ger(input, vec2)", outer);
  t("inverse(input)", &Tensor::inverse);
});

const Rows kLinearAlgebra(kFunction, [](Table& t) {
  t("linalg_norm(A, ord=None, dim=None, keepdim=False, *, dtype=None)",
    linalg_norm);
  t("linalg_vector_norm(x, ord=2, dim=None, keepdim=False, *, dtype=None)",
    vector_norm);
  t("linalg_inv(A)", &Tensor::inverse);
  t("linalg_matmul(input, other)", &Tensor::matmul);
  t("cdist(x1, x2, p=2.0, compute_mode='')",
    [](T a, T b, double p, const std::string&) { return cdist(a, b, {p}); });
});

const Rows kEinsum(kPrivate, [](Table& t) {
  t("_einsum(equation, operands)",
    [](const std::string& equation, const Tensors& all) {
      return einsum(equation, all);
    });
});

}  // namespace
}  // namespace tandem::python
