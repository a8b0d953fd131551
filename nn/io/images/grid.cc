#include "nn/io/grid.h"

#include <algorithm>

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::fail;

constexpr int64_t kMaxPadding = 1'000'000;

void check_arguments(const Tensor& images, const MakeGridOptions& options) {
  if (!images.defined()) {
    fail("make_grid: the images are undefined");
  }
  if (images.dim() < 2 || images.dim() > 4 || images.numel() == 0) {
    fail(
        "make_grid: expected non-empty images [N, C, H, W], [C, H, W] or "
        "[H, W], but got ",
        images.shape());
  }
  if (options.nrow < 1) {
    fail("make_grid: nrow must be at least 1, but is ", options.nrow);
  }
  if (options.padding < 0 || options.padding > kMaxPadding) {
    fail("make_grid: padding must be 0 to ", kMaxPadding, ", but is ",
         options.padding);
  }
  const std::vector<double>& range = options.value_range;
  if (!range.empty() && range.size() != 2) {
    fail("make_grid: value_range must be {low, high}, but has ", range.size(),
         " values");
  }
  if (!range.empty() && !(range[0] <= range[1])) {
    fail("make_grid: value_range must be {low, high}, but is {", range[0], ", ",
         range[1], "}");
  }
  if (options.normalize && !internal::is_floating(images.dtype())) {
    fail("make_grid: normalize needs floating-point images, but they are ",
         images.dtype());
  }
}

Tensor normalized(const Tensor& batch, const MakeGridOptions& options) {
  constexpr double kLeastRange = 1e-5;
  if (!options.value_range.empty()) {
    const double low = options.value_range[0], high = options.value_range[1];
    return (batch.clamp(low, high) - low) / std::max(high - low, kLeastRange);
  }
  const Dims dims = options.scale_each ? Dims{1, 2, 3} : Dims{0, 1, 2, 3};
  const Tensor low = batch.amin(dims, true), high = batch.amax(dims, true);
  return (batch - low) / (high - low).clamp_min(kLeastRange);
}

}  // namespace

Tensor make_grid(const Tensor& images, const MakeGridOptions& options) {
  check_arguments(images, options);
  Tensor batch = images.detach().to(internal::widened(images.dtype()));
  while (batch.dim() < 4) {
    batch = batch.unsqueeze(0);
  }
  if (batch.size(1) == 1) {
    batch = batch.expand({-1, 3, -1, -1});
  }
  if (options.normalize) {
    batch = normalized(batch, options);
  }
  const auto [count, channels, height, width] = batch.sizes<4>();
  const int64_t padding = count == 1 ? 0 : options.padding;
  const int64_t columns = std::min(options.nrow, count);
  const int64_t rows = (count + columns - 1) / columns;
  const Tensor grid =
      batch.new_full({channels, padding + rows * (height + padding),
                      padding + columns * (width + padding)},
                     options.pad_value);
  for (int64_t i = 0; i < count; ++i) {
    grid.narrow(1, padding + i / columns * (height + padding), height)
        .narrow(2, padding + i % columns * (width + padding), width)
        .copy_(batch[i]);
  }
  return grid.to(images.dtype());
}

Tensor make_grid(const Tensors& images, const MakeGridOptions& options) {
  return make_grid(stack(images), options);
}

}  // namespace tandem
