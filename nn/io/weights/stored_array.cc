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
#include "tensor/ops/ops.h"

namespace tandem::internal {
namespace {

static_assert(std::endian::native == std::endian::little);

// Far above any one published array. It keeps the arithmetic on sizes in range,
// and bounds what a gzip stream may unpack to.
constexpr uint64_t kMaxBytes = uint64_t{16} << 30;

constexpr int64_t kPieceBytes = 1 << 20;

using enum Stored;
constexpr bool kComplex = true;

struct TypeRow {
  ElementType type;
  uint64_t width;             // Of a number, in bytes.
  std::string_view names[4];  // By TypeNaming. "" if that has none.
};

constexpr TypeRow kTypes[] = {
    {{kBool}, 1, {"bool", "BOOL", "b1", "BoolStorage"}},
    {{kUInt8}, 1, {"uint8", "U8", "u1", "ByteStorage"}},
    {{kInt8}, 1, {"int8", "I8", "i1", "CharStorage"}},
    {{kUInt16}, 2, {"uint16", "U16", "u2"}},
    {{kInt16}, 2, {"int16", "I16", "i2", "ShortStorage"}},
    {{kUInt32}, 4, {"uint32", "U32", "u4"}},
    {{kInt32}, 4, {"int32", "I32", "i4", "IntStorage"}},
    {{kUInt64}, 8, {"uint64", "U64", "u8"}},
    {{kInt64}, 8, {"int64", "I64", "i8", "LongStorage"}},
    {{kFloat16}, 2, {"float16", "F16", "f2", "HalfStorage"}},
    // NumPy has no bfloat16, so JAX and MLX save it as two opaque bytes.
    {{kBFloat16}, 2, {"bfloat16", "BF16", "V2", "BFloat16Storage"}},
    {{kFloat32}, 4, {"float32", "F32", "f4", "FloatStorage"}},
    {{kFloat64}, 8, {"float64", "F64", "f8", "DoubleStorage"}},
    {{kFloat8E4M3FN}, 1, {"float8_e4m3fn", "F8_E4M3"}},
    {{kFloat8E4M3FNUZ}, 1, {"float8_e4m3fnuz", "F8_E4M3FNUZ"}},
    {{kFloat8E5M2}, 1, {"float8_e5m2", "F8_E5M2"}},
    {{kFloat8E5M2FNUZ}, 1, {"float8_e5m2fnuz", "F8_E5M2FNUZ"}},
    {{kFloat8E8M0FNU}, 1, {"float8_e8m0fnu", "F8_E8M0"}},
    {{kFloat16, kComplex}, 2, {"complex32"}},
    {{kBFloat16, kComplex}, 2, {"bcomplex32"}},
    {{kFloat32, kComplex},
     4,
     {"complex64", "C64", "c8", "ComplexFloatStorage"}},
    {{kFloat64, kComplex},
     8,
     {"complex128", "", "c16", "ComplexDoubleStorage"}},
    {{kUInt8}, 1, {"", "", "", "QUInt8Storage"}},
    {{kInt8}, 1, {"", "", "", "QInt8Storage"}},
    {{kInt32}, 4, {"", "", "", "QInt32Storage"}},
    {{kUInt8}, 1, {"", "", "", "QUInt4x2Storage"}},
    {{kUInt8}, 1, {"", "", "", "QUInt2x4Storage"}},
    // Newer types have a storage of bytes, and the tensor names its dtype.
    {{kUInt8}, 1, {"", "", "", "UntypedStorage"}},
};

const TypeRow& row_of(Stored number) {
  return *std::ranges::find(kTypes, ElementType{number}, &TypeRow::type);
}

// The types that tensors have too.
constexpr std::pair<Stored, DType> kNative[] = {
    {kBool, DType::kBool},       {kUInt8, DType::kUInt8},
    {kInt8, DType::kInt8},       {kInt16, DType::kInt16},
    {kInt32, DType::kInt32},     {kInt64, DType::kInt64},
    {kFloat16, DType::kFloat16}, {kBFloat16, DType::kBFloat16},
    {kFloat32, DType::kFloat32}, {kFloat64, DType::kFloat64},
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
          absl::StrCat("holds ", value, ", which is beyond int64"));
    }
    values[i] = static_cast<To>(value);
  }
  return {tensor(values, shape)};
}

// In a float8 type's name, the suffix says what it lacks: FN has no infinities,
// UZ no negative zero (those bits mean NaN), and U no sign.
float float8_value(Stored type, int bits) {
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

std::optional<ElementType> type_named(TypeNaming naming,
                                      std::string_view name) {
  if (naming == TypeNaming::kTorch || naming == TypeNaming::kStorage) {
    name = name.substr(name.rfind('.') + 1);
  }
  for (const TypeRow& row : kTypes) {
    if (!name.empty() && row.names[static_cast<int>(naming)] == name) {
      return row.type;
    }
  }
  return std::nullopt;
}

std::string_view name_of(TypeNaming naming, DType dtype) {
  return row_of(stored_as(dtype)).names[static_cast<int>(naming)];
}

Stored stored_as(DType dtype) {
  return std::ranges::find(kNative, dtype, &std::pair<Stored, DType>::second)
      ->first;
}

StoredArray::StoredArray(const InputFile& file, ElementType type,
                         const std::vector<uint64_t>& sizes,
                         std::string_view where)
    : type(type), bytes(row_of(type.number).width * (type.is_complex ? 2 : 1)) {
  if (const size_t rank = sizes.size() + type.is_complex;
      rank > Shape::kMaxRank) {
    file.fail("has ", rank, " dimensions", where, ", but a tensor has at most ",
              Shape::kMaxRank);
  }
  // Check every size even if one is 0, since the others determine the strides.
  for (const uint64_t size : sizes) {
    if (size > kMaxBytes / bytes) {
      file.fail("claims the shape [", absl::StrJoin(sizes, ", "), "]", where,
                ", which is over the limit of ", kMaxBytes >> 30, " GiB");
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
  const uint64_t width = row_of(type.number).width;
  for (size_t i = 0; big_endian && width > 1 && i < bytes; i += width) {
    std::reverse(data.begin() + i, data.begin() + i + width);
  }
  if (type.number >= kFloat8E4M3FN) {
    return {from_float8(type.number, data, shape)};
  }
  switch (type.number) {
    case kUInt16:
      return converted<uint16_t, int32_t>(data, shape);
    case kUInt32:
      return converted<uint32_t, int64_t>(data, shape);
    case kUInt64:
      return converted<uint64_t, int64_t>(data, shape);
    case kBool:  // Kernels count on bytes of 0 or 1.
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

Entry StoredArray::read(InputFile& file) const {
  const auto* native =
      std::ranges::find(kNative, type.number, &std::pair<Stored, DType>::first);
  if (bytes <= kPieceBytes || native == std::end(kNative) || type.is_complex ||
      type.number == kBool) {
    return decode(file.read_promised(bytes));
  }
  file.expect_at_least(bytes);
  const Array array =
      Array::blank(row_major(shape), native->second, Device::cpu());
  for (uint64_t done = 0; done < bytes; done += kPieceBytes) {
    std::ranges::copy(
        file.read_promised(std::min<uint64_t>(kPieceBytes, bytes - done)),
        static_cast<uint8_t*>(array.data()) + done);
  }
  return {wrap(array)};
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
