#include "cuda/routines/relayout.h"

#include <array>

#include "tensor/ir/kernel_builder.h"

namespace tandem::internal::cuda {

Relayout::Relayout(Gpu& gpu, DType dtype, const Layout& from, const Layout& to)
    : gpu_(&gpu), dtype_(dtype), from_(from), to_(to) {
  if (changes_layout()) {
    kernel();  // Announces it.
  }
}

void Relayout::copy(void* from, void* to) const {
  kernel().run(std::array{from, to});
}

void* Relayout::stage(void* from, Scratch& scratch, int64_t alignment) const {
  if (!changes_layout() && word_of(from) % alignment == 0) {
    return from;
  }
  void* to = scratch.take(extent(to_), dtype_);
  copy(from, to);
  return to;
}

const Executable& Relayout::kernel() const {
  if (kernel_ == nullptr) {
    kernel_ =
        prepare_kernel(*gpu_, make_kernel({.op = Op::kCopy,
                                           .dtype = dtype_,
                                           .inputs = {{dtype_, false, from_}},
                                           .outputs = {{dtype_, false, to_}}}));
  }
  return *kernel_;
}

}  // namespace tandem::internal::cuda
