// A version 1.0 .npy file is a signature, the header's length in two
// little-endian bytes, the header as a Python dict, and then the values.
#include "nn/io/npy.h"

#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "nn/io/atomic_file.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

constexpr std::string_view kSignature("\x93NUMPY\x01\x00", 8);
constexpr size_t kLengthBytes = 2;
constexpr size_t kDataAlignment = 64;

std::string make_header(std::string_view type, const Shape& shape) {
  // Python spells a tuple of one as (5,).
  std::string dict = absl::StrCat(
      "{'descr': '", type, "', 'fortran_order': False, 'shape': (",
      absl::StrJoin(shape, ", "), shape.size() == 1 ? "," : "", "), }");
  while ((kSignature.size() + kLengthBytes + dict.size() + 1) %
             kDataAlignment !=
         0) {
    dict += ' ';
  }
  dict += '\n';

  std::string header(kSignature);
  header += static_cast<char>(dict.size() % 256);
  header += static_cast<char>(dict.size() / 256);
  return header + dict;
}

template <class T>
void save_as(std::string_view type, const Tensor& tensor,
             const std::string& path) {
  static_assert(std::endian::native == std::endian::little);
  const std::vector<T> values = tensor.to_vector<T>();
  internal::AtomicFile file("save_npy", path);
  file.write(make_header(type, tensor.shape()));
  file.write({reinterpret_cast<const char*>(values.data()),
              values.size() * sizeof(T)});
  file.commit();
}

}  // namespace

void save_npy(const Tensor& tensor, const std::string& path) {
  if (!tensor.defined()) {
    internal::fail("save_npy: the tensor for ", path, " is undefined");
  }
  switch (tensor.dtype()) {
    case DType::kBool:
      return save_as<uint8_t>("|b1", tensor.to(DType::kUInt8), path);
    case DType::kUInt8:
      return save_as<uint8_t>("|u1", tensor, path);
    case DType::kInt32:
      return save_as<int32_t>("<i4", tensor, path);
    case DType::kInt64:
      return save_as<int64_t>("<i8", tensor, path);
    case DType::kFloat32:
      return save_as<float>("<f4", tensor, path);
    case DType::kFloat64:
      return save_as<double>("<f8", tensor, path);
    default:
      internal::fail("save_npy: cannot save ", tensor.dtype(), " to ", path);
  }
}

}  // namespace tandem
