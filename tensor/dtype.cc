#include "tensor/dtype.h"

#include <ostream>

#include "tensor/fail.h"

namespace tandem {

std::ostream& operator<<(std::ostream& out, DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  return index < std::size(internal::kDTypes)
             ? out << internal::traits(dtype).name
             : out << "dtype " << index;
}

void set_default_dtype(DType dtype) {
  if (!internal::is_floating(dtype)) {
    internal::fail("set_default_dtype: needs a floating-point type, not ",
                   dtype);
  }
  internal::default_dtype.store(dtype, std::memory_order_relaxed);
}

namespace internal {

constinit std::atomic<DType> default_dtype = DType::kFloat32;

void fail_unsupported(DType dtype) {
  fail(dtype, is_half(dtype) ? " is not supported here; convert with to()"
                             : " is not a type");
}

}  // namespace internal
}  // namespace tandem
