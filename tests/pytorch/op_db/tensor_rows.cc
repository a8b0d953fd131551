// The rows for Tensor's methods, the operators and the factories.
#include "tests/pytorch/op_db/rows.h"

namespace tandem::op_db {
namespace {

// What an in-place row writes to, since a leaf cannot be.
Tensor target(Arguments& a) { return a.input().clone(); }

AddOptions alpha(Arguments& a) { return {a.optional_scalar("alpha")}; }

// Python's var(x, True) gives `unbiased` in the place of `dim`.
Tensor spread(Arguments& a,
              Tensor (Tensor::*op)(const Dims&, const VarOptions&) const) {
  if (a.is("dim", "bool")) {
    return (a.input().*op)({}, {.correction = a.real("dim")});
  }
  const double unbiased = a.real("unbiased");
  return (a.input().*op)(
      a.dims("dim"),
      {a.optional_real("correction").value_or(unbiased), a.flag("keepdim")});
}

// To PyTorch, any(dim=()) reduces nothing. In Tandem, {} stands for None.
Dims some_dims(Arguments& a) {
  if (a.is("dim", "list") && a.dims("dim").empty()) {
    throw Inexpressible("dim=()");
  }
  return a.dims("dim");
}

// Calls `f` with the argument as the C++ number that a program would write.
template <class F>
Tensor with_number(Arguments& a, const char* name, F f) {
  return a.is(name, "real") ? f(a.real(name)) : f(a.scalar(name).to<int64_t>());
}

Tensor call_arange(Arguments& a) {
  const TensorOptions options = a.options();
  return with_number(a, "start", [&](auto start) {
    if (a.is("end", "none")) {
      return arange(start, options);
    }
    return with_number(a, "end", [&](auto end) {
      return with_number(a, "step", [&](auto step) {
        return arange(start, end, step, options);
      });
    });
  });
}

Tensors call_meshgrid(Arguments& a) {
  return meshgrid(a.tensors("tensors"),
                  {a.choice<Indexing>("indexing", {"ij", "xy"})});
}

Results call_split(Arguments& a) {
  return a.is("size", "list")
             ? a.input().split(a.integers("size"), a.integer("dim"))
             : a.input().split(a.integer("size"), a.integer("dim"));
}

}  // namespace

// clang-format off
#define UNARY(name) {#name, "input", CALL(a.input().name())}
#define CAST(name, dtype) {name, "input", CALL(a.input().to(DType::dtype))}
#define OPERATOR(name, op) {name, "input, other", CALL(a.operand("input") op a.operand("other"))}
#define REVERSED(name, op) {name, "input, other", CALL(a.operand("other") op a.input())}
#define BINARY(name, method) {name, "input, other", CALL(a.input().method(a.operand("other")))}
#define OF_TENSORS(name, f) {name, "input, other", CALL(f(a.input(), a.tensor("other")))}
#define WITH_TENSOR(name, method) {name, "input, other", CALL(a.input().method(a.tensor("other")))}
#define ALONG_DIM(name) {#name, "input, dim", CALL(a.input().name(a.integer("dim")))}
#define REDUCTION(name) {#name, reduced, CALL(a.input().name(a.dims("dim"), a.flag("keepdim")))}
#define OVER_DIM(name, method) {name, reduced, CALL(a.is("dim", "none") ? Results(a.input().method()) : Results(a.input().method(a.integer("dim"), a.flag("keepdim"))))}
#define FACTORY(name) {#name, "size" + made, CALL(name(a.dims("size"), a.options()))}
#define LIKE(name) {#name, "input" + made, CALL(name(a.input(), a.options()))}
#define NEW(name) {#name, "input, size" + made, CALL(a.input().name(a.dims("size"), a.options()))}
// A method, and its in-place variant.
#define BOTH(name, parameters, method, ...) \
  {name, parameters, CALL(a.input().method(__VA_ARGS__))}, \
  {name "_", parameters, CALL(target(a).method##_(__VA_ARGS__))}

std::vector<Row> tensor_rows() {
  const std::string reduced = "input, dim=None, keepdim=False";
  const std::string made = ", *, dtype=None, device='cpu', requires_grad=False";
  const std::string spreads = "input, dim=None, unbiased=True, keepdim=False, *, correction=None";
  const std::string sorts = "input, dim=-1, descending=False, stable=False";
  return {
    // Pointwise.
    UNARY(abs), UNARY(atanh), UNARY(ceil), UNARY(cos), UNARY(erf), UNARY(exp), UNARY(expm1),
    UNARY(floor), UNARY(isfinite), UNARY(isinf), UNARY(isnan), UNARY(log), UNARY(log1p),
    UNARY(log2), UNARY(logical_not), UNARY(neg), UNARY(reciprocal), UNARY(round), UNARY(rsqrt),
    UNARY(sigmoid), UNARY(sign), UNARY(sin), UNARY(sqrt), UNARY(square), UNARY(tan), UNARY(tanh),
    BOTH("erfinv", "input", erfinv),
    {"bitwise_not", "input", CALL(~a.input())},
    {"nan_to_num", "input, nan=0.0, posinf=None, neginf=None", CALL(a.input().nan_to_num({a.real("nan"), a.optional_real("posinf"), a.optional_real("neginf")}))},
    BOTH("add", "input, other, *, alpha=None", add, a.operand("other"), alpha(a)),
    BOTH("sub", "input, other, *, alpha=None", sub, a.operand("other"), alpha(a)),
    BOTH("mul", "input, other", mul, a.operand("other")),
    BOTH("div.no_rounding_mode", "input, other", div, a.operand("other")),
    OPERATOR("true_divide", /), OPERATOR("remainder", %),
    BINARY("eq", eq), BINARY("ne", ne), BINARY("lt", lt), BINARY("le", le), BINARY("gt", gt), BINARY("ge", ge),
    REVERSED("__radd__", +), REVERSED("__rsub__", -), REVERSED("__rmul__", *), REVERSED("__rdiv__", /), REVERSED("__rmod__", %),
    OF_TENSORS("bitwise_and", operator&), OF_TENSORS("bitwise_or", operator|),
    OF_TENSORS("atan2", atan2), OF_TENSORS("maximum", maximum), OF_TENSORS("minimum", minimum),
    WITH_TENSOR("max.binary", max), WITH_TENSOR("min.binary", min),
    BINARY("floor_divide", floor_divide),
    {"pow", "input, other", CALL(a.is("input", "tensor") ? a.input().pow(a.operand("other")) : pow(a.scalar("input"), a.tensor("other")))},
    BOTH("addcmul", "input, a, b, *, value=1", addcmul, a.tensor("a"), a.tensor("b"), {a.scalar("value")}),
    BOTH("addcdiv", "input, a, b, *, value=1", addcdiv, a.tensor("a"), a.tensor("b"), {a.scalar("value")}),
    BOTH("lerp", "input, end, weight", lerp, a.tensor("end"), a.operand("weight")),

    // Masking.
    BOTH("clamp", "input, min=None, max=None", clamp, a.optional_scalar("min"), a.optional_scalar("max")),
    {"clamp_min", "input, min", CALL(a.input().clamp_min(a.scalar("min")))},
    {"clamp_max", "input, max", CALL(a.input().clamp_max(a.scalar("max")))},
    BOTH("masked_fill", "input, mask, value", masked_fill, a.tensor("mask"), a.scalar("value")),
    {"where", "input, condition, other", CALL(where(a.tensor("condition"), a.operand("input"), a.operand("other")))},
    {"tril", "input, diagonal=0", CALL(a.input().tril(a.integer("diagonal")))},
    {"triu", "input, diagonal=0", CALL(a.input().triu(a.integer("diagonal")))},
    {"fill_", "input, value", CALL(target(a).fill_(a.scalar("value")))},
    {"zero_", "input", CALL(target(a).zero_())},

    // Reductions, scans and order.
    REDUCTION(sum), REDUCTION(mean), REDUCTION(amax), REDUCTION(amin), REDUCTION(logsumexp),
    {"any", reduced, CALL(a.input().any(some_dims(a), a.flag("keepdim")))},
    {"all", reduced, CALL(a.input().all(some_dims(a), a.flag("keepdim")))},
    OVER_DIM("prod", prod), OVER_DIM("argmax", argmax), OVER_DIM("argmin", argmin),
    OVER_DIM("max.reduction_with_dim", max), OVER_DIM("max.reduction_no_dim", max),
    OVER_DIM("min.reduction_with_dim", min), OVER_DIM("min.reduction_no_dim", min),
    {"var", spreads, CALL(spread(a, &Tensor::var))}, {"var.unbiased", spreads, CALL(spread(a, &Tensor::var))},
    {"std", spreads, CALL(spread(a, &Tensor::std))}, {"std.unbiased", spreads, CALL(spread(a, &Tensor::std))},
    {"norm", "input, p=2, dim=None, keepdim=False", CALL(a.input().norm(a.real("p"), a.dims("dim"), a.flag("keepdim")))},
    {"norm.inf", "input, p=2, dim=None, keepdim=False", CALL(a.input().norm(a.real("p"), a.dims("dim"), a.flag("keepdim")))},
    {"linalg.vector_norm", "input, ord=2, dim=None, keepdim=False", CALL(a.input().norm(a.real("ord"), a.dims("dim"), a.flag("keepdim")))},
    {"cdist", "input, other, p=2, compute_mode=None", CALL(a.ignore("compute_mode"), cdist(a.input(), a.tensor("other"), {a.real("p")}))},
    ALONG_DIM(cumsum), ALONG_DIM(cumprod), ALONG_DIM(softmax), ALONG_DIM(log_softmax),
    {"sort", sorts, CALL(a.input().sort(a.integer("dim"), {a.flag("descending"), a.flag("stable")}))},
    {"argsort", sorts, CALL(a.input().argsort(a.integer("dim"), {a.flag("descending"), a.flag("stable")}))},
    {"topk", "input, k, dim=-1, largest=True, sorted=True", CALL(a.input().topk(a.integer("k"), a.integer("dim"), {a.flag("largest"), a.flag("sorted")}))},

    // Products.
    OF_TENSORS("matmul", matmul), OF_TENSORS("mm", mm), OF_TENSORS("bmm", bmm), OF_TENSORS("outer", outer),
    {"einsum", "operands, equation", CALL(einsum(a.text("equation"), a.tensors("operands")))},
    {"linalg.inv", "input", CALL(a.input().inverse())},

    // Indexing.
    {"__getitem__", "input, indices", CALL(a.input().index(a.indices("indices")))},
    {"index_put_", "input, indices, values, accumulate=False", CALL(target(a).index_put_(a.indices("indices"), a.tensor("values")))},
    {"gather", "input, dim, index", CALL(a.input().gather(a.integer("dim"), a.tensor("index")))},
    {"index_select", "input, dim, index", CALL(a.input().index_select(a.integer("dim"), a.tensor("index")))},
    BOTH("scatter", "input, dim, index, src", scatter, a.integer("dim"), a.tensor("index"), a.operand("src")),
    BOTH("scatter_add", "input, dim, index, src", scatter_add, a.integer("dim"), a.tensor("index"), a.tensor("src")),
    BOTH("index_add", "input, dim, index, source, *, alpha=None", index_add, a.integer("dim"), a.tensor("index"), a.tensor("source"), alpha(a)),
    WITH_TENSOR("masked_select", masked_select),
    {"nonzero", "input, *, as_tuple=False", CALL(a.input().nonzero())},

    // Views.
    UNARY(t), ALONG_DIM(unsqueeze),
    WITH_TENSOR("view_as", view_as), WITH_TENSOR("reshape_as", reshape_as), WITH_TENSOR("expand_as", expand_as),
    {"view", "input, shape", CALL(a.input().view(a.dims("shape")))},
    {"reshape", "input, shape", CALL(a.input().reshape(a.dims("shape")))},
    {"expand", "input, shape", CALL(a.input().expand(a.dims("shape")))},
    {"permute", "input, dims", CALL(a.input().permute(a.dims("dims")))},
    {"flatten", "input, start_dim=0, end_dim=-1", CALL(a.input().flatten(a.integer("start_dim"), a.integer("end_dim")))},
    {"unflatten", "input, dim, sizes", CALL(a.input().unflatten(a.integer("dim"), a.dims("sizes")))},
    {"squeeze", "input, dim=None", CALL(a.is("dim", "none") ? a.input().squeeze() : a.input().squeeze(a.integer("dim")))},
    {"transpose", "input, dim0, dim1", CALL(a.input().transpose(a.integer("dim0"), a.integer("dim1")))},
    {"diagonal", "input, offset=0, dim1=0, dim2=1", CALL(a.input().diagonal({a.integer("offset"), a.integer("dim1"), a.integer("dim2")}))},
    {"narrow", "input, dim, start, length", CALL(a.input().narrow(a.integer("dim"), a.integer("start"), a.integer("length")))},
    {"select", "input, dim, index", CALL(a.input().select(a.integer("dim"), a.integer("index")))},
    {"slice", "input, dim=0, start=None, end=None, step=1", CALL(a.input().slice(a.integer("dim"), a.optional_integer("start"), a.optional_integer("end"), a.integer("step")))},
    {"unbind", "input, dim=0", CALL(a.input().unbind(a.integer("dim")))},
    {"chunk", "input, chunks, dim=0", CALL(a.input().chunk(a.integer("chunks"), a.integer("dim")))},
    {"split", "input, size, dim=0", call_split}, {"split.list_args", "input, size, dim=0", call_split},
    {"split_with_sizes", "input, size, dim=0", call_split},
    {"meshgrid.list_of_tensors", "tensors, *, indexing", CALL(call_meshgrid(a))},

    // Copies.
    UNARY(clone), UNARY(contiguous),
    CAST("bool", kBool), CAST("byte", kUInt8), CAST("int", kInt32), CAST("long", kInt64),
    CAST("half", kFloat16), CAST("bfloat16", kBFloat16), CAST("float", kFloat32), CAST("double", kFloat64),
    {"to", "input, other, non_blocking=False, copy=False, *, memory_format=None", CALL(a.ignore("non_blocking"), a.ignore("memory_format"), a.is("other", "tensor") ? a.input().to(a.tensor("other")) : a.input().to(*a.optional_dtype("other")))},
    {"cat", "tensors, dim=0", CALL(cat(a.tensors("tensors"), a.integer("dim")))},
    {"stack", "tensors, dim=0", CALL(stack(a.tensors("tensors"), a.integer("dim")))},
    {"flip", "input, dims", CALL(a.input().flip(a.dims("dims")))},
    {"roll", "input, shifts, dims=None", CALL(a.input().roll(a.dims("shifts"), a.dims("dims")))},
    {"repeat", "input, counts", CALL(a.input().repeat(a.dims("counts")))},
    {"repeat_interleave", "input, repeats, dim=None", CALL(a.input().repeat_interleave(a.operand("repeats"), a.optional_integer("dim")))},
    {"unfold", "input, dim, size, step", CALL(a.input().unfold(a.integer("dim"), a.integer("size"), a.integer("step")))},

    // Factories.
    FACTORY(zeros), FACTORY(ones), FACTORY(empty), FACTORY(randn),
    LIKE(zeros_like), LIKE(ones_like), LIKE(empty_like), LIKE(rand_like), LIKE(randn_like),
    NEW(new_zeros), NEW(new_ones), NEW(new_empty),
    {"full", "size, value" + made, CALL(full(a.dims("size"), a.scalar("value"), a.options()))},
    {"full_like", "input, value" + made, CALL(full_like(a.input(), a.scalar("value"), a.options()))},
    {"new_full", "input, size, value" + made, CALL(a.input().new_full(a.dims("size"), a.scalar("value"), a.options()))},
    {"scalar_tensor", "value" + made, CALL(with_number(a, "value", [&](auto value) { return tensor(value, a.options()); }))},
    {"arange", "start=0, end=None, step=1" + made, CALL(call_arange(a))},
    {"linspace", "start, end, steps" + made, CALL(linspace(a.real("start"), a.real("end"), a.integer("steps"), a.options()))},
    {"eye", "n, m=None" + made, CALL(a.is("m", "none") ? eye(a.integer("n"), a.options()) : eye(a.integer("n"), a.integer("m"), a.options()))},

    // Random numbers.
    {"randint", "first, second, size=None" + made, CALL(a.is("size", "none") ? randint(a.integer("first"), a.dims("second"), a.options()) : randint(a.integer("first"), a.integer("second"), a.dims("size"), a.options()))},
    {"multinomial", "input, num_samples, replacement=False", CALL(multinomial(a.input(), a.integer("num_samples"), {.replacement = a.flag("replacement")}))},
    {"bernoulli", "input", CALL(bernoulli(a.input()))},
    {"uniform_", "input, low=0, high=1", CALL(target(a).uniform_(a.real("low"), a.real("high")))},
    {"normal.in_place_", "input, mean=0, std=1", CALL(target(a).normal_(a.real("mean"), a.real("std")))},
    {"log_normal_", "input, mean=1, std=2", CALL(target(a).log_normal_(a.real("mean"), a.real("std")))},
  };
}
// clang-format on

}  // namespace tandem::op_db
