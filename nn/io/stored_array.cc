#include "nn/io/stored_array.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "autograd/factories.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/copy.h"
#include "tensor/fail.h"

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
Tensor converted(const InputFile& file, const std::vector<uint8_t>& bytes,
                 const Shape& shape) {
  std::vector<To> values(bytes.size() / sizeof(From));
  for (size_t i = 0; i < values.size(); ++i) {
    From value;
    std::memcpy(&value, &bytes[i * sizeof value], sizeof value);
    if (!std::in_range<To>(value)) {
      file.fail(absl::StrCat("holds ", +value, ", which is beyond int64"));
    }
    values[i] = static_cast<To>(+value);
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
      return size_of(native_dtype(type));
  }
}

Stored stored_as(DType dtype) {
  return std::ranges::find(kNative, dtype, &std::pair<Stored, DType>::second)
      ->first;
}

StoredArray::StoredArray(const InputFile& file, Stored type,
                         const std::vector<uint64_t>& sizes,
                         std::string_view where)
    : type(type), bytes(width_of(type)) {
  if (sizes.size() > Shape::kMaxRank) {
    file.fail(absl::StrCat("has ", sizes.size(), " dimensions", where,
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
  bytes = numel(shape) == 0 ? 0 : bytes;
}

Tensor StoredArray::read(InputFile& file, bool big_endian) const {
  std::vector<uint8_t> data = file.read_promised(bytes);
  const uint64_t width = width_of(type);
  for (size_t i = 0; big_endian && width > 1 && i < data.size(); i += width) {
    std::reverse(data.begin() + i, data.begin() + i + width);
  }
  switch (type) {
    case Stored::kInt8:
      return converted<int8_t, int32_t>(file, data, shape);
    case Stored::kUInt16:
      return converted<uint16_t, int32_t>(file, data, shape);
    case Stored::kInt16:
      return converted<int16_t, int32_t>(file, data, shape);
    case Stored::kUInt32:
      return converted<uint32_t, int64_t>(file, data, shape);
    case Stored::kUInt64:
      return converted<uint64_t, int64_t>(file, data, shape);
    case Stored::kBool:  // Kernels count on bytes of 0 or 1.
      std::ranges::replace_if(data, [](uint8_t byte) { return byte > 1; }, 1);
      [[fallthrough]];
    default:
      return from_host(data.data(), numel(shape), native_dtype(type), shape,
                       {});
  }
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
