#include "demos/support/precision_flag.h"

#include <string>

#include "absl/flags/flag.h"
#include "tensor/fail.h"

ABSL_FLAG(std::string, precision, "float32",
          "float32, or bfloat16 for mixed precision. Weights stay float32.");

namespace tandem::demos {

DType precision_from_flag() {
  const std::string name = absl::GetFlag(FLAGS_precision);
  if (name != "float32" && name != "bfloat16") {
    internal::fail("--precision must be float32 or bfloat16, but is '", name,
                   "'");
  }
  return name == "bfloat16" ? DType::kBFloat16 : DType::kFloat32;
}

}  // namespace tandem::demos
