// The tensor ops that are free functions in C++, and no methods of Tensor.
#include "python/bindings/adapters.h"

namespace tandem::python {
namespace {

// clang-format off: each row stays together.
using Value = const TensorOrScalar&;
using Text = const std::string&;
using OrNone = const Optional&;
using Like = const LikeOptions&;
using Int = int64_t;
template <class X> using Maybe = std::optional<X>;
template <class F> using Named = std::map<std::string, F*>;

template <auto kOp>
constexpr auto kScaled = kFields<kOp, void(T, T), Scalar, Scalar>;

template <auto kOp>
Object distinct(T x, bool inverse, bool counts, Maybe<Int> dim) {
  const Unique u = kOp(x, dim);
  Tensors all{u.values, inverse ? u.inverse_indices : u.counts, u.counts};
  all.resize(inverse && counts ? 3 : 2);
  return inverse || counts ? to_python(all) : to_python(u.values);
}

template <class By>
Tensors split_by(T x, By by, Int dim) { return tensor_split(x, by, dim); }

template <auto kOp>
void bind_bits(Table& t, Text name, Text word) {
  const auto op = [](T x, Value y) { return kOp(x, y); };
  t.with_in_place("bitwise_" + name + "(input, other)", op);
  t("bitwise_" + name + "(input, other)", kOp);
  t("__" + word + "__(self, other)", op);
  t("__r" + word + "__(self, other)", [](T x, Value y) { return kOp(y, x); });
  t("__i" + word + "__(self, other)", [](T x, Value y) {
    return in_place("bitwise op", x, [&](T old) { return kOp(old, y); });
  });
}

const Rows kFunctionsAndMethods(kBoth, [](Table& t) {
  for (const auto& [name, op] : Named<Tensor(T)>{
      {"log10", log10}, {"exp2", exp2}, {"sinh", sinh}, {"cosh", cosh},
      {"asin", asin}, {"arcsin", asin}, {"acos", acos}, {"arccos", acos},
      {"atan", atan}, {"arctan", atan}, {"asinh", asinh}, {"arcsinh", asinh},
      {"acosh", acosh}, {"arccosh", acosh}, {"erfc", erfc}, {"frac", frac},
      {"trunc", trunc}, {"deg2rad", deg2rad}, {"rad2deg", rad2deg}}) {
    t.with_in_place(name + "(input)", op);
  }
  for (const auto& [name, op] : Named<Tensor(T, T)>{
      {"logical_and", logical_and}, {"logical_or", logical_or},
      {"logical_xor", logical_xor}, {"hypot", hypot}}) {
    t.with_in_place(name + "(input, other)", op);
  }
  t("signbit(input)", signbit);
  t("isposinf(input)", isposinf);
  t("isneginf(input)", isneginf);
  t("logaddexp(input, other)", logaddexp);
  t("xlogy(input, other)", xlogy);
  t.with_in_place("fmod(input, other)", fmod);
  t.with_in_place("copysign(input, other)", copysign);
  t.with_in_place("logit(input, eps=None)", kWith<logit, Maybe<double>>);
  t.with_in_place("div(input, other, *, rounding_mode)",
                  [](T x, Value y, const Maybe<std::string>& mode) {
    using enum RoundingMode;
    return div(x, y, {!mode ? kNone : choice<RoundingMode>(
        "rounding_mode", *mode, {{"trunc", kTrunc}, {"floor", kFloor}})});
  });
  const auto between = [](T x, OrNone a, OrNone b) { return clamp(x, a, b); };
  t.with_in_place("clamp(input, min=None, max=None)", between);
  t.with_in_place("clip(input, min=None, max=None)", between);
  Text pair = "(input, other, rtol=1e-5, atol=1e-8, equal_nan=False)";
  t("isclose" + pair, kFields<isclose, void(T), double, double, bool>);
  t("allclose" + pair, kFields<allclose, void(T), double, double, bool>);
  t("equal(input, other)", equal);
  bind_bits<bitwise_and>(t, "and", "and");
  bind_bits<bitwise_or>(t, "or", "or");
  bind_bits<bitwise_xor>(t, "xor", "xor");
  bind_bits<bitwise_left_shift>(t, "left_shift", "lshift");
  bind_bits<bitwise_right_shift>(t, "right_shift", "rshift");

  t("dot(input, tensor)", dot);
  t("vdot(input, other)", vdot);
  t("mv(input, vec)", mv);
  t("inner(input, other)", inner);
  t("kron(input, other)", kron);
  t("cross(input, other, dim=None)", cross);
  Text scaled = ", *, beta=1, alpha=1)";
  t.with_in_place("addmm(input, mat1, mat2" + scaled, kScaled<addmm>);
  t.with_in_place("addmv(input, mat, vec" + scaled, kScaled<addmv>);
  t.with_in_place("baddbmm(input, batch1, batch2" + scaled, kScaled<baddbmm>);
  t("trace(input)", trace);
  t("diag(input, diagonal=0)", diag);
  t("diag_embed(input, offset=0, dim1=-2, dim2=-1)",
    kFields<diag_embed, void(), Int, Int, Int>);
  t("movedim(input, source, destination)", movedim);
  t("moveaxis(input, source, destination)", movedim);
  t("tile(input, *dims)", tile);
  t("rot90(input, k=1, dims=(0, 1))", rot90);
  t("tensor_split(input, sections, dim=0)", split_by<Int>);
  t("tensor_split(input, indices, dim=0)", split_by<const std::vector<Int>&>);

  t("count_nonzero(input, dim=None)", count_nonzero);
  t("nansum(input, dim=None, keepdim=False)", nansum);
  t("nanmean(input, dim=None, keepdim=False)", nanmean);
  t("aminmax(input, *, dim=None, keepdim=False)", aminmax);
  t("dist(input, other, p=2)", dist);
  t.with_in_place("renorm(input, p, dim, maxnorm)", renorm);
  t("median(input)", [](T x) { return median(x); });
  t("median(input, dim, keepdim=False)",
    [](T x, Int dim, bool keepdim) { return median(x, dim, keepdim); });
  t("kthvalue(input, k, dim=-1, keepdim=False)", kthvalue);
  t("quantile(input, q, dim=None, keepdim=False, *, interpolation='linear')",
    [](T x, Value q, Maybe<Int> dim, bool keepdim, Text how) {
    using enum QuantileInterpolation;
    return quantile(x, q, {dim, keepdim, choice<QuantileInterpolation>(
        "interpolation", how, {{"linear", kLinear}, {"lower", kLower},
        {"higher", kHigher}, {"midpoint", kMidpoint}, {"nearest", kNearest}})});
  });
  t("cummax(input, dim)", cummax);
  t("cummin(input, dim)", cummin);
  t("logcumsumexp(input, dim)", logcumsumexp);
  t("diff(input, n=1, dim=-1, prepend=None, append=None)",
    kFields<diff, void(), Int, Int, OrNone, OrNone>);
  t("histc(input, bins=100, min=0, max=0)",
    kFields<histc, void(), Int, double, double>);
  t("bincount(input, weights=None, minlength=0)",
    kFields<bincount, void(), OrNone, Int>);
  const std::string parts = "return_inverse=False, return_counts=False";
  t("unique_consecutive(input, " + parts + ", dim=None)",
    distinct<unique_consecutive>);
  t("unique(input, sorted=True, " + parts + ", dim=None)",
    [](T x, bool /*sorted*/, bool inverse, bool counts, Maybe<Int> dim) {
    return distinct<unique>(x, inverse, counts, dim);
  });

  t("take(input, index)", take);
  t("take_along_dim(input, indices, dim=None)", take_along_dim);
  t("index_copy(input, dim, index, source)", index_copy);
  t("index_copy_(input, dim, index, source)", index_copy_);
  t("index_fill(input, dim, index, value)", index_fill);
  t("index_fill_(input, dim, index, value)", index_fill_);
  const std::string put = "(input, indices, values, accumulate=False)";
  t("index_put" + put, kWith<index_put, Tensors, T, bool>);
  t("index_put_" + put, kWith<index_put_, Tensors, T, bool>);
  t.with_in_place("masked_scatter(input, mask, source)", masked_scatter);
  t.with_in_place(
      "scatter_reduce(input, dim, index, src, reduce, *, include_self=True)",
      [](T x, Int dim, T index, T source, Text how, bool include_self) {
    using enum ScatterReduction;
    return scatter_reduce(x, dim, index, source, choice<ScatterReduction>(
        "reduce", how, {{"sum", kSum}, {"prod", kProd}, {"mean", kMean},
                        {"amax", kAmax}, {"amin", kAmin}}), {include_self});
  });
});

const Rows kFunctionsOnly(kFunction, [](Table& t) {
  t("tensordot(a, b, dims=2)",
    [](T a, T b, Int dims) { return tensordot(a, b, dims); });
  t("tensordot(a, b, dims)", [](T a, T b, const std::pair<Dims, Dims>& dims) {
    return tensordot(a, b, dims.first, dims.second);
  });
  t("hstack(tensors)", hstack);
  t("vstack(tensors)", vstack);
  t("dstack(tensors)", dstack);
  t("column_stack(tensors)", column_stack);
  t("atleast_1d(input)", atleast_1d);
  t("atleast_2d(input)", atleast_2d);
  t("atleast_3d(input)", atleast_3d);
  t("broadcast_tensors(*tensors)", broadcast_tensors);
  t("bucketize(input, boundaries, *, out_int32=False, right=False)",
    [](Value x, T at, bool a, bool b) { return bucketize(x, at, {a, b}); });
  t("searchsorted(sorted_sequence, input, *, out_int32=False, right=False, "
    "side='left', sorter=None)",
    [](T sorted, Value x, bool narrow, bool right, Text side, OrNone by) {
    right |= choice<bool>("side", side, {{"left", false}, {"right", true}});
    return searchsorted(sorted, x, {narrow, right, by});
  });
  t("isin(elements, test_elements, *, assume_unique=False, invert=False)",
    [](Value x, Value in, bool a, bool b) { return isin(x, in, {a, b}); });
  t("logspace(start, end, steps, base=10.0, **options)", logspace);
  t("tril_indices(row, col, offset=0, **options)", tril_indices);
  t("triu_indices(row, col, offset=0, **options)", triu_indices);
  t("randint_like(input, low, high, **options)",
    [](T x, Int low, Int n, Like o) { return randint_like(x, low, n, o); });
  t("randint_like(input, high, **options)",
    [](T x, Int high, Like o) { return randint_like(x, 0, high, o); });
});

const Rows kMethodsOnly(kMethod, [](Table& t) {
  t("view(self, dtype)", view_as_dtype);
  t("fill_diagonal_(self, fill_value, wrap=False)",
    kWith<fill_diagonal_, Scalar, bool>);
  t("exponential_(self, lambd=1, *, generator=None)",
    kDraw<exponential_, double>);
  static constexpr auto kRandom = kDraw<random_, Int, Maybe<Int>>;
  t("random_(self, to=None, *, generator=None)",
    [](T x, Maybe<Int> to, GeneratorRef g) { return kRandom(x, 0, to, g); });
  t("random_(self, low, to, *, generator=None)", kRandom);
});

}  // namespace
}  // namespace tandem::python
