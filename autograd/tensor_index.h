// What may stand between Python's brackets, for Tensor::index():
//
//   x[1:-1, ..., None]    x.index({Slice(1, -1), kEllipsis, kNewAxis})
//   q[rows, actions]      q.index({rows, actions})
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "autograd/tensor.h"

namespace tandem {

// start:stop:step. Negative bounds count from the end, and bounds beyond it are
// moved there. The step is positive.
struct Slice {
  explicit Slice(std::optional<int64_t> start = {},
                 std::optional<int64_t> stop = {}, int64_t step = 1)
      : start(start), stop(stop), step(step) {}

  std::optional<int64_t> start, stop;
  int64_t step;
};

struct NewAxis {};
struct Ellipsis {};
inline constexpr NewAxis kNewAxis;
inline constexpr Ellipsis kEllipsis;

struct TensorIndex : std::variant<int64_t, Slice, NewAxis, Ellipsis, Tensor> {
  using variant::variant;
};

}  // namespace tandem
