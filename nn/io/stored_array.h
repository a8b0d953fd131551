// Arrays as files hold them: row-major numbers of some type. Every format's
// reader and writer shares this.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "autograd/tensor.h"
#include "nn/io/atomic_file.h"
#include "nn/io/input_file.h"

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
};

uint64_t width_of(Stored type);  // In bytes.

// The type that a tensor of `dtype` is saved as.
Stored stored_as(DType dtype);

// An array as a header describes it.
struct StoredArray {
  // Throws, in the name of `file`, for a rank or a size beyond the limits.
  // `where` is "", or words such as ` for "weight"`.
  StoredArray(const InputFile& file, Stored type,
              const std::vector<uint64_t>& sizes, std::string_view where = "");

  // Reads it from where the file stands, and throws if the file ends first.
  Tensor read(InputFile& file, bool big_endian = false) const;

  Stored type;
  Shape shape;
  uint64_t bytes;
};

// Writes the tensor's elements, row-major and little-endian. They go a piece at
// a time, so that a program which has run out of memory can still save.
void write_stored(AtomicFile& file, const Tensor& tensor);

}  // namespace tandem::internal
