// Writes to existing tensors. To autograd, `x.add_(y)` is `x = x + y`: the
// tensor gets a new history. If x is a view, it is the base that does.
#include "autograd/ops/in_place.h"

#include <array>

#include "autograd/ops/common.h"
#include "autograd/tape/subarray.h"
#include "tensor/core/mirror.h"
#include "tensor/ops/ops.h"
#include "tensor/runtime/recorder.h"

namespace tandem {
namespace internal {

Tensor base_of(const Tensor& tensor) {
  const TensorImpl& self = impl(tensor);
  root_of(tensor);  // It cuts loose a view whose base has other elements now.
  return self.base.defined() && !self.is_mirror ? self.base : tensor;
}

bool is_tracked_write(const char* name, const Tensor& target,
                      const TensorOrScalar& source) {
  if (is_tied_snapshot(*array_of(target).storage())) {
    fail(name, ": unfold() or view() had to copy to make this tensor of shape ",
         target.shape(),
         ", so the write would not reach the original. Write to that, or to a "
         "clone() if the original is not meant to change");
  }
  const Tensor& root = root_of(target);
  const bool from_tracked = source.is_tensor() && track(source.tensor());
  const bool tracked =
      (track(root) || from_tracked) && is_floating(target.dtype());
  if (const std::shared_ptr<TensorImpl> owner = impl(root).aliased.lock();
      owner != nullptr && is_grad_enabled() &&
      (tracked || owner->requires_grad || owner->history)) {
    fail(name, ": ", impl(root).alias_kind,
         " shares memory with a tensor whose gradient this write would make "
         "wrong; write to a clone(), or under a NoGradGuard");
  }
  if (!tracked) {
    return false;
  }
  if (root.is_leaf() && root.requires_grad()) {
    fail(name, ": cannot write to ", root.is_same(target) ? "" : "a view of ",
         "a leaf that requires grad; do it under a NoGradGuard");
  }
  for (const Tensor& base : {base_of(target), root}) {
    if (repeats_elements(array_of(base).layout())) {
      fail(name,
           ": cannot differentiate a write to part of an expanded tensor "
           "of shape ",
           base.shape(), "; clone() it first");
    }
  }
  return true;
}

void count_rewrite(const Tensor& base) {
  TensorImpl& self = impl(base);
  if (self.is_mirror) {
    return;  // Its root will count this.
  }
  ++self.rewrites;
  if (!self.array.storage()->pending()) {
    return;
  }
  // Weak, so that nothing lives longer than in eager mode. The new history
  // leads to the old one.
  current_recorder()->undo_if_lost(
      self.array.storage(),
      [tensor = std::weak_ptr(TensorAccess::pointer(base)),
       node = std::weak_ptr(self.history.node), index = self.history.index] {
        if (const std::shared_ptr<TensorImpl> written = tensor.lock()) {
          set_history(*written, {node.lock(), index});
          ++written->rewrites;
        }
      });
}

namespace {

// The gradients of the new values, and of the base as it was.
TensorList overwrite_gradients(const FunctionContext& context) {
  Tensor& g = context.grads()[0];
  const bool whole = context.constant(0) != 0;
  if (whole) {
    return {g, context.needs_input_grad(1) ? zeros_like(g) : Tensor()};
  }
  const bool clears = context.constant(1) != 0;
  const Subarray part = decode_subarray(context.constants().subspan(2));
  TensorList gradients(2);
  if (context.needs_input_grad(0)) {
    // A view of `g` would keep it from being cleared in place.
    gradients[0] = clears ? part.take(g).clone() : part.take(g);
  }
  if (context.needs_input_grad(1)) {
    gradients[1] = part.clear(std::move(g));
  }
  return gradients;
}

// Gives the target's base the history of a write. The edges are those of the
// new values, and of the base as it was.
void note_overwrite(const char* name, const Tensor& target, Edges edges) {
  const Tensor base = base_of(target);
  const bool whole = base.is_same(target);
  const bool clears = edges[1].node != nullptr;
  count_rewrite(base);
  attach_function(name, std::move(edges), base, overwrite_gradients, whole,
                  clears, Subarray::of(array_of(target), array_of(base)));
  pass_on_rewrite(name, base);
}

// `value` replaces the target. Unless it was `computed_from_target`, the old
// elements get a gradient of zero.
void overwrite(const char* name, const Tensor& target,
               const TensorOrScalar& value, bool computed_from_target) {
  const Tensor base = base_of(target);
  Edges edges{
      value.is_tensor() ? track(value.tensor()) : Edge{},
      base.is_same(target) && computed_from_target ? Edge{} : track(base)};
  const Operand source = to_operand(name, value);
  pointwise_into(name, array_of(target), Op::kCopy, {&source, 1});
  note_overwrite(name, target, std::move(edges));
}

Tensor assign(const char* name, const Tensor& target,
              const TensorOrScalar& value) {
  const Array& array = array_of(target, name);
  const Operand source = to_operand(name, value);
  if (is_tracked_write(name, target, value)) {
    overwrite(name, target, value, /*computed_from_target=*/false);
  } else {
    pointwise_into(name, array, Op::kCopy, {&source, 1});
  }
  return target;
}

// Unlike other writes, this one may meet an element twice, so an expanded
// tensor can take it.
Tensor fill(const char* name, const Tensor& target, Scalar value) {
  const Layout layout = array_of(target, name).layout();
  Tensor distinct = target;
  for (int64_t d = 0; d < std::ssize(layout.shape); ++d) {
    if (layout.strides[d] == 0 && layout.shape[d] > 1) {
      distinct = distinct.narrow(d, 0, 1);
    }
  }
  assign(name, distinct, value);
  return target;
}

Tensor lasting(const Tensor& target) {
  if (impl(target).picked && TensorAccess::pointer(target).use_count() == 1) {
    fail(
        "an op such as x[indices] += y would change a copy, and not x; use "
        "x.index_put_({indices}, x[indices] + y)");
  }
  return target;
}

// Whether the tensor could be given other memory without anyone noticing.
bool has_private_memory(const Tensor& tensor) {
  const TensorImpl& self = impl(tensor);
  const std::shared_ptr<Storage>& storage = self.array.storage();
  const bool owns_base = self.base.defined() && !self.is_mirror &&
                         TensorAccess::pointer(self.base).use_count() == 1;
  // A recording that fails must leave an older tensor its value.
  const bool is_new = current_recorder() == nullptr ||
                      (storage->pending() && storage->version == 0);
  return is_new && storage.use_count() == (owns_base ? 2 : 1) &&
         (owns_base || !self.base.defined()) && self.array.covers_storage() &&
         !has_live_ties(*storage) && !storage->is_shared();
}

}  // namespace

Tensor update_with(const char* name, const Tensor& target,
                   absl::FunctionRef<Tensor(const Tensor&)> op,
                   bool reads_tracked) {
  const bool is_tracked = is_tracked_write(name, target, 0);
  const bool is_private = has_private_memory(target);
  // The op may save its operand, which the write must then leave alone.
  const bool may_save = is_tracked || (reads_tracked && is_grad_enabled());
  const Tensor result = op(may_save && !is_private ? target.clone() : target);
  if (result.is_same(target)) {
    return target;
  }
  const Array& array = array_of(result);
  if (array.shape() != target.shape() ||
      traits(array.dtype()).category > traits(target.dtype()).category) {
    fail(name, ": cannot write a ", array.dtype(), " ", array.shape(),
         " result to a tensor of ", target.dtype(), " ", target.shape());
  }
  if (may_save && is_floating(target.dtype()) && !is_floating(array.dtype())) {
    fail(name, ": its ", array.dtype(),
         " result has no gradient to give a tensor that needs one; use the "
         "form that is not in place");
  }
  if (!is_private || (is_tracked && !result.requires_grad())) {
    return assign(name, target, result);
  }
  check_writable(name, array_of(target), Op::kCopy, std::array{Operand(array)});
  // Taking over the result's memory saves both copies.
  const Tensor same_type = result.to(target.dtype());
  TensorImpl& self = impl(target);
  self.array = array_of(same_type);
  unlink_view(self);
  if (is_grad_enabled()) {
    set_history(self, gradient_edge(same_type));
  }
  return target;
}

Tensor update(const char* name, Op op, const Tensor& target,
              const TensorOrScalar& operand) {
  const Array& array = array_of(target, name);
  const TensorOrScalar other = bring_to(array.device(), operand);
  const std::array<Operand, 2> arguments{array, to_operand(name, other)};
  if (!is_tracked_write(name, target, other)) {
    pointwise_into(name, array, op, arguments);
    return target;
  }
  check_writable(name, array, op, arguments);
  const bool saves_target =
      other.is_tensor() && other.tensor().requires_grad() &&
      (gradient_rule(op)[1].reads & reads_operand(0)) != 0;
  overwrite(name, target,
            pointwise(op, {saves_target ? target.clone() : target, other}),
            /*computed_from_target=*/true);
  return target;
}

void pass_on_rewrite(const char* name, const Tensor& base) {
  if (const TensorImpl& self = impl(base); self.is_mirror) {
    note_overwrite(name, self.base, {self.history, track(base_of(self.base))});
  }
}

void write_where(const char* name, const Tensor& target, const Tensor& mask,
                 const Tensor& values) {
  const Array& array = array_of(target, name);
  const std::array<Operand, 3> arguments{array_of(mask), array_of(values),
                                         array};
  if (is_tracked_write(name, target, values)) {
    check_writable(name, array, Op::kWhere, arguments);
    overwrite(name, target, where(mask, values, target),
              /*computed_from_target=*/true);
  } else {
    pointwise_into(name, array, Op::kWhere, arguments);
  }
}

}  // namespace internal

Tensor Tensor::mul_(const TensorOrScalar& other) const {
  return internal::update("mul_", Op::kMul, *this, other);
}

Tensor Tensor::div_(const TensorOrScalar& other) const {
  return internal::update("div_", Op::kDiv, *this, other);
}

Tensor Tensor::lerp_(const Tensor& end, const TensorOrScalar& weight) const {
  constexpr const char* kName = "lerp_";
  const Array& array = array_of(*this, kName);
  const TensorOrScalar goal = internal::bring_to(array.device(), end);
  const TensorOrScalar share = internal::bring_to(array.device(), weight);
  const std::array<internal::Operand, 3> arguments{
      array, internal::to_operand(kName, goal),
      internal::to_operand(kName, share)};
  if (internal::is_tracked_write(kName, *this, goal) ||
      internal::is_tracked_write(kName, *this, share)) {
    check_writable(kName, array, Op::kLerp, arguments);
    internal::overwrite(kName, *this, clone().lerp(end, weight),
                        /*computed_from_target=*/true);
  } else {
    pointwise_into(kName, array, Op::kLerp, arguments);
  }
  return *this;
}

Tensor Tensor::copy_(const Tensor& source) const {
  check_defined("copy_", *this);
  check_defined("copy_", source);
  return internal::assign("copy_", *this, source.to(device()));
}

Tensor Tensor::fill_(Scalar value) const {
  return internal::fill("fill_", *this, value);
}

Tensor Tensor::zero_() const { return internal::fill("zero_", *this, 0); }

// NOLINTBEGIN(performance-unnecessary-value-param): a copy shows who else holds
// it.
Tensor operator+=(Tensor x, const TensorOrScalar& other) {
  return internal::lasting(x).add_(other);
}
Tensor operator-=(Tensor x, const TensorOrScalar& other) {
  return internal::lasting(x).sub_(other);
}
Tensor operator*=(Tensor x, const TensorOrScalar& other) {
  return internal::lasting(x).mul_(other);
}
Tensor operator/=(Tensor x, const TensorOrScalar& other) {
  return internal::lasting(x).div_(other);
}
// NOLINTEND(performance-unnecessary-value-param)

}  // namespace tandem
