#include "nn/optim/update_each.h"

#include <algorithm>

#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/precision.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"
#include "tensor/runtime/recorder.h"

namespace tandem::internal {

void update_each(const char* name, std::span<const Tensor> params,
                 std::span<const Tensor> grads,
                 std::initializer_list<StateList> lists,
                 std::optional<std::span<int64_t>> state_steps, bool maximize,
                 absl::FunctionRef<void(const ParameterUpdate&)> update) {
  const auto check_length = [&](const char* list, size_t length) {
    if (length != params.size()) {
      fail(name, ": there are ", params.size(), " params but ", length, " ",
           list);
    }
  };
  check_length("grads", grads.size());
  check_length("state_steps",
               state_steps ? state_steps->size() : params.size());
  for (const StateList& list : lists) {
    check_length(list.name, list.is_used ? list.tensors.size() : params.size());
  }

  const NoGradGuard no_grad;
  const Tensor unused;
  for (size_t i = 0; i < params.size(); ++i) {
    if (!grads[i].defined()) {
      continue;
    }
    const Tensor& parameter = params[i];
    const Array& array = array_of(parameter, name);
    // A compiled call that failed may have lost the state that it was making.
    const bool restarts =
        std::ranges::any_of(lists, [&](const StateList& list) {
          return list.is_used && list.tensors[i].defined() &&
                 array_of(list.tensors[i]).storage()->failed();
        });
    const int64_t steps = state_steps && !restarts ? (*state_steps)[i] : 0;
    if (steps < 0) {
      fail(name, ": state_steps[", i, "] must not be negative, but is ", steps);
    }
    // In a half type, eps and small squares would round to zero.
    const DType dtype = widened(array.dtype());
    const bool widens = dtype != array.dtype();
    const Tensor wide = widens ? parameter.to(dtype) : Tensor();
    Tensor changed_gradient = widens ? grads[i].to(dtype) : Tensor();
    if (maximize) {
      changed_gradient = -(widens ? changed_gradient : grads[i]);
    }
    ParameterUpdate turn{widens ? wide : parameter,
                         widens || maximize ? changed_gradient : grads[i],
                         {},
                         steps + 1,
                         false,
                         i};
    for (size_t k = 0; k < lists.size(); ++k) {
      const StateList& list = lists.begin()[k];
      turn.state[k] = list.is_used ? &list.tensors[i] : &unused;
      if (!list.is_used) {
        continue;
      }
      Tensor& state = list.tensors[i];
      if (restarts || !state.defined()) {
        state = zeros_like(parameter, {dtype});
        turn.has_new_state = true;
      } else if (state.device() != array.device() || state.dtype() != dtype) {
        // The module has moved.
        const RecorderScope mode = at_once_if_ready(*array_of(state).storage());
        state = state.to(array.device()).to(dtype);
      }
    }
    update(turn);
    if (widens) {
      parameter.copy_(wide);
    }
    if (state_steps) {
      (*state_steps)[i] = steps + 1;
    }
  }
}

}  // namespace tandem::internal
