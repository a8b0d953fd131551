#include "autograd/one_pass.h"

#include "absl/functional/function_ref.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/anomaly.h"
#include "tensor/runtime/find_backend.h"
#include "tensor/runtime/thread_state.h"

namespace tandem::internal {

// compiler/run/fusion.cc defines it. It is weak, and so null in a program
// without that package.
[[gnu::weak]] void fuse_composite(absl::FunctionRef<void()> work);

bool is_worth_fusing(const Tensor& x) {
  return current_recorder() == nullptr && x.defined() &&
         !x.device().is_meta() &&
         array_of(x).numel() >= limits_of(x.device()).min_fused_elements &&
         !detecting_anomalies() && &fuse_composite != nullptr;
}

void run_fused(void (*call)(void*), void* work) {
  fuse_composite([&] { call(work); });
}

}  // namespace tandem::internal
