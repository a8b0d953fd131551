// Draws classes in proportion to their weights, in time and memory that grow
// with the classes plus the draws, and not with their product.
#include <bit>
#include <cmath>
#include <ranges>
#include <vector>

#include "autograd/ops/common.h"
#include "tensor/runtime/recorder.h"

namespace tandem {
namespace {

// The weights as float64. Those that are ready are checked at once.
Tensor checked_rates(const Tensor& weights) {
  const internal::RecorderScope mode =
      at_once_if_ready(*array_of(weights).storage());
  Tensor rates = weights.detach().to(DType::kFloat64);
  check_probabilities("multinomial: the share of a weight",
                      rates / rates.abs().sum(-1, true));
  return rates;
}

// Each class runs for an exponentially distributed time at its rate, and the
// first to finish are drawn. Those with no weight come after all the others.
Tensor draw_distinct(const Tensor& rates, int64_t count) {
  const Tensor times =
      -(-rand(rates.shape(), {rates.dtype(), rates.device()})).log1p();
  const Tensor speeds = where(rates > 0, rates / times, -1);
  return count == 1 ? speeds.argmax(-1, true) : speeds.topk(count).indices;
}

// The classes are the leaves of a binary tree, whose nodes hold their sums.
// Each draw is a point below the total, which walks down from the root.
Tensor draw_many(const Tensor& weights, int64_t count) {
  const Tensor rates = weights / weights.amax(-1, true);  // No sum overflows.
  const TensorOptions there{rates.dtype(), rates.device()};
  const int64_t classes = rates.size(-1);
  Shape shape = rates.shape();
  shape.back() = static_cast<int64_t>(std::bit_ceil<uint64_t>(classes));
  Tensor sums = zeros(shape, there);
  sums.narrow(-1, 0, classes).copy_(rates);

  // Where each node's right child begins. Rounding must not lead into one that
  // has no weight.
  std::vector<Tensor> levels;
  while (sums.size(-1) > 1) {
    const Tensor left = sums.slice(-1, 0, {}, 2);
    const Tensor right = sums.slice(-1, 1, {}, 2);
    levels.push_back(where(right > 0, left, INFINITY));
    sums = left + right;
  }

  shape.back() = count;
  Tensor points = rand(shape, there) * sums;
  Tensor nodes = zeros(shape, {DType::kInt64, rates.device()});
  for (const Tensor& level : std::views::reverse(levels)) {
    const Tensor middle = gather_in_range(level, -1, nodes);
    const Tensor goes_right = points >= middle;
    points = where(goes_right, points - middle, points);
    nodes = nodes * 2 + goes_right;
  }
  return nodes;
}

}  // namespace

Tensor multinomial(const Tensor& weights, int64_t count,
                   const MultinomialOptions& options) {
  const GeneratorGuard guard(options.generator);
  check_floating("multinomial", weights);
  if (weights.dim() < 1 || weights.dim() > 2 || weights.size(-1) == 0 ||
      count < 1) {
    fail("multinomial: cannot draw ", count, " samples from weights ",
         weights.shape(), "; they must be [C] or [N, C]");
  }
  if (count > weights.size(-1) && !options.replacement) {
    fail("multinomial: ", count, " samples from weights ", weights.shape(),
         " can only be drawn with replacement");
  }
  const Tensor rates = checked_rates(weights);
  return count == 1 || !options.replacement ? draw_distinct(rates, count)
                                            : draw_many(rates, count);
}

}  // namespace tandem
