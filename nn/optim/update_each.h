// The loop that the optimizers' update functions share.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "autograd/tensor.h"

namespace tandem::internal {

// One kind of state, such as Adam's `exp_avgs`, with a tensor for each
// parameter.
struct StateList {
  const char* name;
  std::span<Tensor> tensors;
  bool is_used = true;  // If the options leave it unused, it may be empty.
};

struct ParameterUpdate {
  const Tensor& parameter;  // A float32 copy, if it has a half type.
  const Tensor& gradient;
  const Tensor* state[3];  // From each list, or undefined if that is unused.
  int64_t step;            // From 1.
  bool has_new_state;      // Some of it was undefined, and is now zeros.
  size_t index;            // In the lists.
};

// Calls `update` under no-grad for each parameter that has a gradient, and
// counts the step. With `maximize`, it negates the gradient. `name` opens error
// messages.
void update_each(const char* name, std::span<const Tensor> params,
                 std::span<const Tensor> grads,
                 std::initializer_list<StateList> lists,
                 std::optional<std::span<int64_t>> state_steps, bool maximize,
                 absl::FunctionRef<void(const ParameterUpdate&)> update);

}  // namespace tandem::internal
