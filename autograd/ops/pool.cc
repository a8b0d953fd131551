// max_pool2d, which is the routine kPoolSelect.
#include "autograd/pool.h"

#include "autograd/ops/on_images.h"
#include "autograd/ops/primitives.h"
#include "tensor/routines.h"

namespace tandem::nn {

Tensor max_pool2d(const Tensor& input, Size2d kernel,
                  const PoolOptions& options) {
  const internal::Window window{kernel, options.stride.value_or(kernel),
                                options.padding};
  return internal::on_images("max_pool2d", input, [&](const Tensor& x) {
    return slide("max_pool2d", internal::Op::kPoolSelect, x, x, window,
                 pool_shape("max_pool2d", x.shape(), window));
  });
}

}  // namespace tandem::nn
