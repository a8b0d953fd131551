// The losses of single labels, each of which picks its score along `dim`.
// `classes` are int64 and in range, and have the scores' other dimensions.
#pragma once

#include <cstdint>

#include "autograd/tensor.h"

namespace tandem::internal {

Tensor negated_scores(const Tensor& scores, int64_t dim, const Tensor& classes);

// The same for log_softmax(logits), which is never stored. `logits` is not
// empty.
Tensor negated_log_softmax(const Tensor& logits, int64_t dim,
                           const Tensor& classes);

}  // namespace tandem::internal
