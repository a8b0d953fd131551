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

void fail_unsupported(DType dtype) {
  fail(dtype, is_half(dtype) ? " is not supported here; convert with to()"
                             : " is not a type");
}

}  // namespace internal
}  // namespace tandem
