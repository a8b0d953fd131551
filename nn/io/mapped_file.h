// Files of raw numbers, mapped into memory. Only the parts that are used are
// read, so a file may be larger than memory. It must not shrink meanwhile.
//
//   const Memmap<uint16_t> tokens("train.bin");
//   Tensor x = tokens.slice(i, i + block_size);
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "autograd/factories.h"

namespace tandem {

struct FromFileOptions {
  bool shared = false;          // Whether writes to the tensor reach the file.
  std::optional<int64_t> size;  // In elements. By default, the whole file.
  DType dtype = DType::kFloat32;
};

// torch.from_file: a 1-d tensor over the file's bytes, as by from_blob(). The
// file is never made or extended.
Tensor from_file(const std::string& path, FromFileOptions options = {});

namespace internal {

struct MappedFile {
  // Throws unless 0 <= start <= stop <= size.
  void check_range(int64_t start, int64_t stop) const;

  std::shared_ptr<void> data;
  int64_t size = 0;  // In elements.
};

MappedFile map_for_reading(const std::string& path, int64_t element_bytes);

}  // namespace internal

// np.memmap(path, dtype, mode="r") for integers, including types that tensors
// lack, such as uint16_t.
template <std::integral T>
  requires(sizeof(T) < 8 || std::signed_integral<T>)
class Memmap {
 public:
  explicit Memmap(const std::string& path)
      : file_(internal::map_for_reading(path, sizeof(T))) {}

  int64_t size() const { return file_.size; }

  // A copy of the elements from `start` up to `stop`, as int64.
  Tensor slice(int64_t start, int64_t stop) const {
    file_.check_range(start, stop);
    const T* values = static_cast<const T*>(file_.data.get());
    return tensor(std::vector<int64_t>(values + start, values + stop),
                  {stop - start});
  }

 private:
  internal::MappedFile file_;
};

}  // namespace tandem
