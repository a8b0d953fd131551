// What fused attention and attention in blocks both use: scratch memory, copies
// between layouts, and kernels that work on rows. Run them with
// the stream locked.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <string_view>

#include "cuda/executables.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal::cuda {

// Device memory that lasts for one run of an executable.
class Scratch {
 public:
  explicit Scratch(Gpu& gpu) : allocator_(gpu.memory.allocator()) {}

  std::byte* take(int64_t count, DType dtype) {
    return buffers_.emplace_back(allocator_, count * size_of(dtype)).data();
  }

 private:
  Allocator& allocator_;
  std::list<Buffer> buffers_;
};

// Moves an array from one layout to another of the same shape.
class Relayout {
 public:
  Relayout(Gpu& gpu, DType dtype, const Layout& from, const Layout& to);

  void copy(void* from, void* to) const;

  // Returns `from` itself if the layouts are equivalent and it is a multiple of
  // `alignment`, and else a copy in `scratch`.
  void* stage(void* from, Scratch& scratch, int64_t alignment = 1) const;

 private:
  DType dtype_;
  int64_t extent_;
  bool is_equivalent_;
  std::unique_ptr<Executable> copy_;
};

// A function of cuda/device that gives each row a warp (attention_rows.h).
class RowKernel {
 public:
  // `arguments` is the type of the function's parameter.
  RowKernel(Gpu& gpu, std::string_view source, std::string_view function,
            std::string_view arguments);

  // `arguments` lack their last field, which is `rows`.
  void submit(KernelArguments arguments, int64_t rows,
              Footprint footprint) const;

 private:
  Stream& stream_;
  Function function_;
};

}  // namespace tandem::internal::cuda
