// An IDX file is two zero bytes, a type code, a rank, one 32-bit size for each
// dimension, and then the values in row-major order. Numbers are big-endian.
#include "nn/io/idx.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "autograd/factories.h"
#include "nn/io/file_kind.h"
#include "nn/io/input_file.h"

namespace tandem {
namespace {

using internal::InputFile;

// Far above any published IDX file. It keeps the arithmetic on sizes in range.
constexpr uint64_t kMaxBytes = uint64_t{16} << 30;

template <class T>
T from_big_endian(const uint8_t* bytes) {
  static_assert(std::endian::native == std::endian::little);
  std::array<uint8_t, sizeof(T)> reversed;
  std::reverse_copy(bytes, bytes + sizeof(T), reversed.begin());
  return std::bit_cast<T>(reversed);
}

Shape read_shape(InputFile& file, size_t rank) {
  if (rank > Shape::kMaxRank) {
    file.fail(absl::StrCat("has ", rank,
                           " dimensions, but a tensor has at most ",
                           Shape::kMaxRank));
  }
  const std::vector<uint8_t> bytes = file.read(rank * sizeof(uint32_t));
  if (bytes.size() < rank * sizeof(uint32_t)) {
    file.fail(absl::StrCat("is cut off: the header promises ", rank,
                           " sizes, but only ", bytes.size() / sizeof(uint32_t),
                           " follow"));
  }
  Shape shape;
  for (size_t i = 0; i < rank; ++i) {
    shape.push_back(from_big_endian<uint32_t>(&bytes[i * sizeof(uint32_t)]));
  }
  return shape;
}

uint64_t promised_bytes(const InputFile& file, const Shape& shape,
                        uint64_t value_bytes) {
  // The other sizes of an empty array count too, as they make its strides.
  uint64_t bytes = value_bytes;
  for (const uint64_t size : shape) {
    if (size > kMaxBytes / bytes) {
      file.fail(absl::StrCat("claims the shape [", absl::StrJoin(shape, ", "),
                             "], which is over the limit of ", kMaxBytes >> 30,
                             " GiB"));
    }
    bytes *= std::max<uint64_t>(size, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : bytes;
}

// Reads all that follows the file's first four bytes.
template <class Stored, class Loaded = Stored>
Tensor read_array(InputFile& file, size_t rank) {
  const Shape shape = read_shape(file, rank);
  const uint64_t promised = promised_bytes(file, shape, sizeof(Stored));
  const std::vector<uint8_t> bytes = file.read(promised);
  if (bytes.size() < promised) {
    file.fail(absl::StrCat("is cut off: the header promises ", promised,
                           " bytes, but only ", bytes.size(), " follow"));
  }
  file.expect_end();

  if constexpr (std::is_same_v<Stored, uint8_t>) {
    return tensor(bytes, shape);
  } else {
    std::vector<Loaded> values(bytes.size() / sizeof(Stored));
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = Loaded{from_big_endian<Stored>(&bytes[i * sizeof(Stored)])};
    }
    return tensor(values, shape);
  }
}

}  // namespace

Tensor load_idx(const std::string& path) {
  InputFile file("load_idx", path);
  std::vector<uint8_t> head = file.read(4);
  const auto is_zero = [&](size_t i) {
    return i >= head.size() || head[i] == 0;
  };
  if (!is_zero(0) || !is_zero(1)) {
    const std::vector<uint8_t> more = file.read(internal::kDescribedBytes);
    head.insert(head.end(), more.begin(), more.end());
    file.fail(
        absl::StrCat("is not an IDX file: it ", internal::describe_file(head)));
  }
  if (head.size() < 4) {
    file.expect_end();
    file.fail(head.empty() ? "is empty" : "is cut off inside its header");
  }

  const uint8_t type = head[2];
  const uint8_t rank = head[3];
  switch (type) {
    case 0x08:
      return read_array<uint8_t>(file, rank);
    case 0x09:
      return read_array<int8_t, int32_t>(file, rank);
    case 0x0b:
      return read_array<int16_t, int32_t>(file, rank);
    case 0x0c:
      return read_array<int32_t>(file, rank);
    case 0x0d:
      return read_array<float>(file, rank);
    case 0x0e:
      return read_array<double>(file, rank);
    default:
      file.fail(
          absl::StrCat("is not an IDX file: it has the unknown type code 0x",
                       absl::Hex(type, absl::kZeroPad2)));
  }
}

}  // namespace tandem
