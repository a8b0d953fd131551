#include "nn/io/weights/stored_array.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "autograd/factories.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"
#include "tensor/ops/copy.h"

namespace tandem::internal {
namespace {

static_assert(std::endian::native == std::endian::little);

// Far above any one published array. It keeps the arithmetic on sizes in range,
// and bounds what a gzip stream may unpack to.
constexpr uint64_t kMaxBytes = uint64_t{16} << 30;

constexpr int64_t kPieceBytes = 1 << 20;

// The types that tensors have too.
constexpr std::pair<Stored, DType> kNative[] = {
    {Stored::kBool, DType::kBool},       {Stored::kUInt8, DType::kUInt8},
    {Stored::kInt32, DType::kInt32},     {Stored::kInt64, DType::kInt64},
    {Stored::kFloat16, DType::kFloat16}, {Stored::kBFloat16, DType::kBFloat16},
    {Stored::kFloat32, DType::kFloat32}, {Stored::kFloat64, DType::kFloat64},
};

DType native_dtype(Stored type) {
  return std::ranges::find(kNative, type, &std::pair<Stored, DType>::first)
      ->second;
}

template <class From, class To>
Entry converted(const std::vector<uint8_t>& bytes, const Shape& shape) {
  std::vector<To> values(numel(shape));
  for (size_t i = 0; i < values.size(); ++i) {
    From value;
    std::memcpy(&value, &bytes[i * sizeof value], sizeof value);
    if (!std::in_range<To>(value)) {
      return Entry::left_out(
          absl::StrCat("holds ", +value, ", which is beyond int64"));
    }
    values[i] = static_cast<To>(+value);
  }
  return {tensor(values, shape)};
}

// The letters after the counts of exponent and mantissa bits say what a type
// lacks: FN infinities, UZ a negative zero, whose bits mean NaN, and U a sign.
float float8_value(Stored type, int bits) {
  using enum Stored;
  if (type == kFloat8E8M0FNU) {
    return bits == 0xff ? NAN : std::ldexp(1.0F, bits - 127);
  }
  const bool is_e4 = type == kFloat8E4M3FN || type == kFloat8E4M3FNUZ;
  const bool is_uz = type == kFloat8E4M3FNUZ || type == kFloat8E5M2FNUZ;
  const int digits = is_e4 ? 3 : 2, bias = (is_e4 ? 7 : 15) + (is_uz ? 1 : 0);
  const int magnitude = bits & 0x7f, exponent = magnitude >> digits;
  const int mantissa = magnitude - (exponent << digits);
  const float sign = bits == magnitude ? 1 : -1;
  if (is_uz ? bits == 0x80 : is_e4 ? magnitude == 0x7f : exponent == 31) {
    return type == kFloat8E5M2 && mantissa == 0 ? sign * INFINITY : NAN;
  }
  const int whole = exponent == 0 ? mantissa : mantissa + (1 << digits);
  return sign * std::ldexp(static_cast<float>(whole),
                           std::max(exponent, 1) - bias - digits);
}

bool is_float8(Stored type) {
  return type >= Stored::kFloat8E4M3FN && type <= Stored::kFloat8E8M0FNU;
}

Tensor from_float8(Stored type, const std::vector<uint8_t>& bytes,
                   const Shape& shape) {
  std::array<float, 256> table;
  for (int bits = 0; bits < std::ssize(table); ++bits) {
    table[bits] = float8_value(type, bits);
  }
  std::vector<float> values(numel(shape));
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = table[bytes[i]];
  }
  return tensor(values, shape);
}

void write_in_pieces(AtomicFile& file, const Tensor& tensor) {
  const int64_t size = tensor.numel() * size_of(tensor.dtype());
  if (size <= kPieceBytes) {
    std::string bytes(size, '\0');
    download(array_of(tensor), tensor.dtype(), bytes.data(),
             "saving to a file");
    file.write(bytes);
    return;
  }
  const int64_t rows = tensor.size(0);
  const int64_t each = std::max<int64_t>(kPieceBytes / (size / rows), 1);
  for (int64_t row = 0; row < rows; row += each) {
    write_in_pieces(file,
                    each == 1 ? tensor[row] : tensor.slice(0, row, row + each));
  }
}

}  // namespace

std::optional<ElementType> type_named(std::string_view name) {
  using TypeName = std::pair<std::string_view, ElementType>;
  static constexpr TypeName kTypes[] = {
      {"uint16", {Stored::kUInt16}},
      {"uint32", {Stored::kUInt32}},
      {"uint64", {Stored::kUInt64}},
      {"bfloat16", {Stored::kBFloat16}},
      {"float8_e4m3fn", {Stored::kFloat8E4M3FN}},
      {"float8_e4m3fnuz", {Stored::kFloat8E4M3FNUZ}},
      {"float8_e5m2", {Stored::kFloat8E5M2}},
      {"float8_e5m2fnuz", {Stored::kFloat8E5M2FNUZ}},
      {"float8_e8m0fnu", {Stored::kFloat8E8M0FNU}},
      {"complex32", {Stored::kFloat16, /*is_complex=*/true}},
      {"bcomplex32", {Stored::kBFloat16, /*is_complex=*/true}},
  };
  const TypeName* known = std::ranges::find(
      kTypes, name.substr(name.rfind('.') + 1), &TypeName::first);
  return known != std::end(kTypes) ? std::optional(known->second)
                                   : std::nullopt;
}

uint64_t width_of(Stored type) {
  switch (type) {
    case Stored::kInt8:
      return 1;
    case Stored::kUInt16:
    case Stored::kInt16:
      return 2;
    case Stored::kUInt32:
      return 4;
    case Stored::kUInt64:
      return 8;
    default:
      return is_float8(type) ? 1 : size_of(native_dtype(type));
  }
}

Stored stored_as(DType dtype) {
  return std::ranges::find(kNative, dtype, &std::pair<Stored, DType>::second)
      ->first;
}

StoredArray::StoredArray(const InputFile& file, ElementType type,
                         const std::vector<uint64_t>& sizes,
                         std::string_view where)
    : type(type), bytes(width_of(type.number) * (type.is_complex ? 2 : 1)) {
  if (const size_t rank = sizes.size() + type.is_complex;
      rank > Shape::kMaxRank) {
    file.fail(absl::StrCat("has ", rank, " dimensions", where,
                           ", but a tensor has at most ", Shape::kMaxRank));
  }
  // The other sizes of an empty array count too, as they make its strides.
  for (const uint64_t size : sizes) {
    if (size > kMaxBytes / bytes) {
      file.fail(absl::StrCat("claims the shape [", absl::StrJoin(sizes, ", "),
                             "]", where, ", which is over the limit of ",
                             kMaxBytes >> 30, " GiB"));
    }
    bytes *= std::max<uint64_t>(size, 1);
    shape.push_back(static_cast<int64_t>(size));
  }
  if (type.is_complex) {
    shape.push_back(2);
  }
  bytes = numel(shape) == 0 ? 0 : bytes;
}

Entry StoredArray::decode(std::vector<uint8_t> data, bool big_endian) const {
  const uint64_t width = width_of(type.number);
  for (size_t i = 0; big_endian && width > 1 && i < bytes; i += width) {
    std::reverse(data.begin() + i, data.begin() + i + width);
  }
  if (is_float8(type.number)) {
    return {from_float8(type.number, data, shape)};
  }
  switch (type.number) {
    case Stored::kInt8:
      return converted<int8_t, int32_t>(data, shape);
    case Stored::kUInt16:
      return converted<uint16_t, int32_t>(data, shape);
    case Stored::kInt16:
      return converted<int16_t, int32_t>(data, shape);
    case Stored::kUInt32:
      return converted<uint32_t, int64_t>(data, shape);
    case Stored::kUInt64:
      return converted<uint64_t, int64_t>(data, shape);
    case Stored::kBool:  // Kernels count on bytes of 0 or 1.
      std::ranges::replace_if(data, [](uint8_t byte) { return byte > 1; }, 1);
      [[fallthrough]];
    default:
      return {from_host(data.data(), numel(shape), native_dtype(type.number),
                        shape, {}),
              type.is_complex
                  ? "is complex, and is loaded as torch.view_as_real gives it"
                  : ""};
  }
}

Tensor StoredArray::read(InputFile& file, bool big_endian) const {
  const Entry entry = decode(file.read_promised(bytes), big_endian);
  if (!entry.remark.empty()) {
    file.fail(entry.remark);
  }
  return entry.tensor;
}

void write_stored(AtomicFile& file, const Tensor& tensor) {
  if (tensor.numel() >
      static_cast<int64_t>(kMaxBytes) / size_of(tensor.dtype())) {
    fail("cannot save ", tensor.dtype(), " ", tensor.shape(),
         ": no reader takes an array of over ", kMaxBytes >> 30, " GiB");
  }
  write_in_pieces(file, tensor.detach());
}

}  // namespace tandem::internal
