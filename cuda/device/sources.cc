#include "cuda/device/sources.h"

namespace tandem::internal::cuda {

constexpr std::string_view kPrelude =
#include "cuda/device/prelude.inc"
    ;
constexpr std::string_view kIndexingSource =
#include "cuda/device/indexing.inc"
    ;
constexpr std::string_view kMatmulSource =
#include "cuda/device/matmul.inc"
    ;
constexpr std::string_view kPoolSource =
#include "cuda/device/pool.inc"
    ;
constexpr std::string_view kPutRowsSource =
#include "cuda/device/put_rows.inc"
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
