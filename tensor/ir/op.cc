#include "tensor/ir/op.h"

#include <type_traits>

#include "tensor/fail.h"

namespace tandem::internal {

void RangeRule::check(DType dtype, const void* values, int64_t count) const {
  visit_dtype(dtype, [&](auto zero) {
    using T = decltype(zero);
    using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
    for (int64_t i = 0; i < count; ++i) {
      const Wide value = static_cast<const T*>(values)[i];
      // Written so that a NaN fails.
      if (!(value >= Wide(first) && value <= Wide(last)) &&
          value != Wide(exempt)) {
        if (dtype == DType::kBool) {
          fail_as<DataError>(subject, " at position ", i);
        }
        fail_as<DataError>(subject, " ", value, " at position ", i,
                           " is out of range; expected ", first, " to ", last);
      }
    }
  });
}

}  // namespace tandem::internal
