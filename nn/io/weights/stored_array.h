// Arrays as files hold them: row-major numbers of some type. Every format's
// reader and writer shares this.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "autograd/tensor.h"
#include "nn/io/file/atomic_file.h"
#include "nn/io/file/input_file.h"
#include "nn/io/weights/entries.h"

namespace tandem::internal {

enum class Stored {
  kBool,
  kUInt8,
  kInt8,    // As int32, once it is loaded.
  kUInt16,  // As int32.
  kInt16,   // As int32.
  kUInt32,  // As int64.
  kInt32,
  kUInt64,  // As int64, if it fits.
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  // As float32, which holds each exactly.
  kFloat8E4M3FN,
  kFloat8E4M3FNUZ,
  kFloat8E5M2,
  kFloat8E5M2FNUZ,
  kFloat8E8M0FNU,
};

struct ElementType {
  bool operator==(const ElementType&) const = default;

  Stored number;
  bool is_complex = false;  // Two numbers, which become a last dimension of 2.
};

// By a name such as "torch.float8_e5m2" or "ml_dtypes.bfloat16", for the types
// that came too late to get a code or a class of storage.
std::optional<ElementType> type_named(std::string_view name);

uint64_t width_of(Stored type);  // In bytes.

// The type that a tensor of `dtype` is saved as.
Stored stored_as(DType dtype);

// An array as a header describes it.
struct StoredArray {
  // Throws, in the name of `file`, for a rank or a size beyond the limits.
  // `where` is "", or words such as ` for "weight"`.
  StoredArray(const InputFile& file, ElementType type,
              const std::vector<uint64_t>& sizes, std::string_view where = "");

  // `data` has at least `bytes`. A uint64 beyond int64 leaves the array out.
  Entry decode(std::vector<uint8_t> data, bool big_endian = false) const;

  // Reads it from where the file stands. Throws if the file ends first, or if
  // no tensor can hold it as it is.
  Tensor read(InputFile& file, bool big_endian = false) const;

  ElementType type;
  Shape shape;
  uint64_t bytes;
};

// Writes the tensor's elements, row-major and little-endian. They go a piece at
// a time, so that a program which has run out of memory can still save.
void write_stored(AtomicFile& file, const Tensor& tensor);

}  // namespace tandem::internal
