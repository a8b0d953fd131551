// max_pool2d, which is the routine kPoolSelect.
#include "autograd/pool.h"

#include <cmath>

#include "autograd/ops/on_images.h"
#include "autograd/ops/primitives.h"
#include "autograd/ops/resample.h"
#include "tensor/routines.h"

namespace tandem::nn {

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
      if (extra > 0 && internal::is_floating(x.dtype())) {
        x = resample("max_pool2d", x, internal::Resampling::kConstant,
                     {{2 + axis, {size, size + extra, 0}}}, -INFINITY);
      }
    }
    return slide("max_pool2d", internal::Op::kPoolSelect, x, x, window,
                 pool_shape("max_pool2d", x.shape(), window));
  });
}

}  // namespace tandem::nn
