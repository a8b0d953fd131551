#include "autograd/precision.h"

#include "autograd/autocast.h"
#include "tensor/fail.h"
#include "tensor/runtime/thread_state.h"

namespace tandem {

bool is_half(const Tensor& x) { return x.defined() && is_half(x.dtype()); }

Tensor widened(const Tensor& x) {
  return is_half(x) ? x.to(DType::kFloat32) : x;
}

Tensor autocast_operand(OpName op, const Tensor& x) {
  if (!is_autocast_enabled() || op.list == AutocastList::kNone ||
      !x.defined() || widened(x.dtype()) != DType::kFloat32) {
    return x;
  }
  return op.list == AutocastList::kHalf ? x.to(get_autocast_dtype())
                                        : widened(x);
}

Tensor internal::rounded(OpName op, const Tensor& result, DType dtype) {
  const bool stays_wide =
      op.list == AutocastList::kFloat32 && is_autocast_enabled();
  return stays_wide || result.dtype() != DType::kFloat32 || !is_half(dtype)
             ? result
             : result.to(dtype);
}

using internal::this_thread;

AutocastGuard::AutocastGuard(DType dtype, bool enabled)
    : previous_(this_thread.autocast) {
  if (internal::widened(dtype) != DType::kFloat32) {
    internal::fail("AutocastGuard: the type must be bfloat16 or float16, not ",
                   dtype);
  }
  this_thread.autocast = enabled ? dtype : DType::kFloat32;
}

AutocastGuard::~AutocastGuard() { this_thread.autocast = previous_; }

bool is_autocast_enabled() { return this_thread.autocast != DType::kFloat32; }
DType get_autocast_dtype() { return this_thread.autocast; }

}  // namespace tandem
