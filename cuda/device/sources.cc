#include "cuda/device/sources.h"

namespace tandem::internal::cuda {

constexpr std::string_view kPrelude =
#include "cuda/device/pointwise_bodies.inc"
// The prelude uses the pointwise bodies, so it comes second.
#include "cuda/device/prelude.inc"
    ;

const char* type_name(DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return "bool";
    case DType::kUInt8:
      return "UInt8";
    case DType::kInt32:
      return "int";
    case DType::kInt64:
      return "Int64";
    case DType::kFloat16:
      return "Float16";
    case DType::kBFloat16:
      return "BFloat16";
    case DType::kFloat32:
      return "float";
    case DType::kFloat64:
      return "double";
    default:
      fail_unsupported(dtype);
  }
}

}  // namespace tandem::internal::cuda
