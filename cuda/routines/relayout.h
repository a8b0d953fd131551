// For a routine that needs an operand in another layout than it was given.
#pragma once

#include <cstdint>
#include <list>
#include <memory>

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

// Moves an array from one layout to another of the same shape. Use it with the
// stream locked.
class Relayout {
 public:
  Relayout(Gpu& gpu, DType dtype, const Layout& from, const Layout& to);

  bool changes_layout() const { return !equivalent(from_, to_); }

  void copy(void* from, void* to) const;

  // Returns `from` itself if the layouts are equivalent and it is a multiple of
  // `alignment`, and else a copy in `scratch`.
  void* stage(void* from, Scratch& scratch, int64_t alignment = 1) const;

 private:
  const Executable& kernel() const;

  Gpu* gpu_;
  DType dtype_;
  Layout from_, to_;
  mutable std::unique_ptr<Executable> kernel_;
};

}  // namespace tandem::internal::cuda
