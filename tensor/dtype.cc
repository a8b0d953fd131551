#include "tensor/dtype.h"

#include <array>
#include <ostream>

#include "tensor/fail.h"

namespace tandem {

std::ostream& operator<<(std::ostream& out, DType dtype) {
  static constexpr std::array kNames = {"bool",    "uint8",   "int32",
                                        "int64",   "float16", "bfloat16",
                                        "float32", "float64"};
  const auto index = static_cast<size_t>(dtype);
  return index < kNames.size() ? out << kNames[index]
                               : out << "dtype " << index;
}

namespace internal {

int64_t size_of(DType dtype) {
  return visit_dtype(dtype, [](auto zero) { return int64_t{sizeof zero}; });
}

void fail_unsupported(DType dtype) {
  fail(dtype,
       " is not supported: use bool, uint8, int32, int64, float32 or float64");
}

}  // namespace internal
}  // namespace tandem
