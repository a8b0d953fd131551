// Arrays as files hold them: row-major numbers of some type. Every format's
// reader and writer uses these.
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

// The type of a number in a file.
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
  // The rest load as float32, which holds each exactly.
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

// The ways in which files name a type.
enum class TypeNaming {
  kTorch,        // "float32". ml_dtypes has the same names.
  kSafetensors,  // "F32"
  kNumPy,        // "f4", with no character for the byte order.
  kStorage,      // "FloatStorage"
};

// For kTorch and kStorage, a module before the name, such as "torch.", is
// ignored.
std::optional<ElementType> type_named(TypeNaming naming, std::string_view name);
std::string_view name_of(TypeNaming naming, DType dtype);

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

  ElementType type;
  Shape shape;
  uint64_t bytes;
};

// Writes the tensor's elements, row-major and little-endian. They go a piece at
// a time, so that a program which has run out of memory can still save.
void write_stored(AtomicFile& file, const Tensor& tensor);

}  // namespace tandem::internal
