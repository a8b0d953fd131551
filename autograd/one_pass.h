// Fusion of an op that is made of several others, in eager programs:
//
//   return in_one_pass(x, [&] { return x / (x.abs() + 1); });
#pragma once

#include "autograd/tensor.h"

namespace tandem {

namespace internal {
bool is_worth_fusing(const Tensor& x);
void run_fused(void (*call)(void*), void* work);
}  // namespace internal

// Returns body(). If `x`, its largest operand, is too large for the first-level
// cache, the body's ops run as a compiled call's would, and so do their
// gradients. That changes no value.
template <class Body>
Tensor in_one_pass(const Tensor& x, Body body) {
  if (!internal::is_worth_fusing(x)) {
    return body();
  }
  Tensor result;
  auto work = [&] { result = body(); };
  internal::run_fused([](void* it) { (*static_cast<decltype(work)*>(it))(); },
                      &work);
  return result;
}

}  // namespace tandem
