// max_pool2d, which is the routine kPoolSelect.
#include "autograd/pool.h"

#include <cmath>
#include <limits>

#include "autograd/ops/nn/on_images.h"
#include "autograd/ops/nn/resample.h"
#include "autograd/ops/primitives.h"
#include "tensor/ops/routines.h"

namespace tandem::nn {
namespace {

double lowest_of(DType dtype) {
  return internal::is_floating(dtype)
             ? -INFINITY
             : internal::visit_dtype(dtype, [](auto zero) -> double {
                 return std::numeric_limits<decltype(zero)>::lowest();
               });
}

}  // namespace

Tensor max_pool2d(const Tensor& input, Size2d kernel,
                  const PoolOptions& options) {
  const internal::Window window{kernel, options.stride.value_or(kernel),
                                options.padding};
  return internal::on_images("max_pool2d", input, [&](Tensor x) {
    for (const int64_t axis : {0, 1}) {
      const int64_t size = x.size(2 + axis);
      const int64_t extra =
          options.ceil_mode
              ? internal::overhang(size, kernel[axis], window.stride[axis],
                                   options.padding[axis])
              : 0;
      if (extra > 0) {
        x = resample("max_pool2d", x, internal::Resampling::kConstant,
                     {{2 + axis, {size, size + extra, 0}}},
                     lowest_of(x.dtype()));
      }
    }
    return conv_or_pool("max_pool2d", internal::Op::kPoolSelect, x, x, window,
                        pool_shape("max_pool2d", x.shape(), window));
  });
}

}  // namespace tandem::nn
