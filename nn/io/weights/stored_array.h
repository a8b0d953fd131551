// Arrays as files hold them: row-major numbers of some type. Every format's
// reader and writer uses these.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "autograd/tensor.h"
#include "nn/io/file/atomic_file.h"
#include "nn/io/file/input_file.h"
#include "nn/io/weights/entries.h"
#include "nn/io/weights/pickle.h"

namespace tandem::internal {

// The type of a number in a file.
enum class Stored {
  kBool,
  kUInt8,
  kInt8,
  kUInt16,  // As int32, once it is loaded.
  kInt16,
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
  // Reads and decodes its little-endian bytes. A large array of one of Tandem's
  // own types goes a piece at a time, so that it is never held twice.
  Entry read(InputFile& file) const;

  ElementType type;
  Shape shape;
  uint64_t bytes;
};

// Writes the tensor's elements, row-major and little-endian. They go a piece at
// a time, so that a program which has run out of memory can still save.
void write_stored(AtomicFile& file, const Tensor& tensor);

// NumPy's arrays, as a .npy header or a pickle describes them.

// An array in Fortran order is stored as its transpose, with the sizes
// reversed. This turns that back. The pairs of complex numbers stay last.
Entry from_fortran_order(Entry transposed, size_t rank);

// In a pickle, an array is a call of _frombuffer or of scalar, or else the
// tuple that is given to its __setstate__:
//
//   (1, shape, dtype, is_fortran, data)
bool is_numpy_array(const PickledValue& value);
bool is_numpy_scalar(const PickledValue& value);

// If `value` is that tuple for an array of Python objects, returns their list,
// or the one object of a 0-d array. Otherwise null.
const PickledValue* objects_of_array(const PickledValue& value);

// `value` is an array or a scalar. `where` is such as ` for "bias"`.
Entry rebuild_numpy_array(const InputFile& file, const PickledValue& value,
                          std::string_view where);

// Makes PyTorch's sparse tensors dense. Each function throws an Error if the
// parts do not fit together, or an index lies outside `shape`, which must not
// be empty.

// The COO layout: `indices` is [sparse dimensions, count], and `values` is
// [count, dense dimensions...]. Values with equal indices add up.
Tensor dense_from_coordinates(const Tensor& indices, const Tensor& values,
                              const Shape& shape);

// The CSR, CSC, BSR and BSC layouts. `starts` is [batch..., lines + 1], and
// says where each row or column begins in `places`, which is [batch..., count].
// `values` is [batch..., count, a block's two sizes if any, dense...].
Tensor dense_from_compressed(const Tensor& starts, const Tensor& places,
                             const Tensor& values, const Shape& shape,
                             bool by_columns, bool has_blocks);

}  // namespace tandem::internal
