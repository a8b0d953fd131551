// An IDX file is two zero bytes, a type code, a rank, one 32-bit size for each
// dimension, and then the values in row-major order. Numbers are big-endian.
#include "nn/io/idx.h"

#include <cstdint>
#include <new>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "nn/io/file/input_file.h"
#include "nn/io/weights/stored_array.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::InputFile;
using internal::Stored;

Stored type_of(const InputFile& file, uint8_t code) {
  constexpr std::pair<uint8_t, Stored> kCodes[] = {
      {0x08, Stored::kUInt8},   {0x09, Stored::kInt8},
      {0x0b, Stored::kInt16},   {0x0c, Stored::kInt32},
      {0x0d, Stored::kFloat32}, {0x0e, Stored::kFloat64}};
  for (const auto& [known, type] : kCodes) {
    if (known == code) {
      return type;
    }
  }
  file.fail("is not an IDX file: it has the unknown type code 0x",
            absl::Hex(code, absl::kZeroPad2));
}

std::vector<uint64_t> read_sizes(InputFile& file, size_t rank) {
  const std::vector<uint8_t> bytes = file.read(4 * rank);
  if (bytes.size() < 4 * rank) {
    file.fail("is cut off: the header promises ", rank, " sizes, but only ",
              bytes.size() / 4, " follow");
  }
  std::vector<uint64_t> sizes(rank);
  for (size_t i = 0; i < bytes.size(); ++i) {
    sizes[i / 4] = sizes[i / 4] << 8 | bytes[i];
  }
  return sizes;
}

}  // namespace

Tensor load_idx(const std::string& path) try {
  InputFile file("load_idx", path, InputFile::kMayBeGzipped);
  const std::vector<uint8_t> head = file.read(4);
  const auto is_zero = [&](size_t i) {
    return i >= head.size() || head[i] == 0;
  };
  if (!is_zero(0) || !is_zero(1)) {
    file.fail_as_not("an IDX file", head);
  }
  if (head.size() < 4) {
    file.expect_end();
    file.fail(head.empty() ? "is empty" : "is cut off inside its header");
  }
  const Stored type = type_of(file, head[2]);
  const internal::StoredArray stored(file, {type}, read_sizes(file, head[3]));
  Tensor array =
      stored.decode(file.read_promised(stored.bytes), /*big_endian=*/true)
          .tensor;
  file.expect_end();
  return array;
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>("load_idx: out of memory for ", path);
}

}  // namespace tandem
