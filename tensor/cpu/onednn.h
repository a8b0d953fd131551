// What the routines that call oneDNN share.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>

#include "oneapi/dnnl/dnnl.hpp"
#include "tensor/ir/layout.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

using Recipe = std::function<std::unique_ptr<Executable>()>;

// The only safe way into oneDNN: use the rest of this header only in
// `with_onednn` and its executable. That is created once per thread count, and
// runs on exactly that many threads. Once `exit` has begun to destroy oneDNN,
// `without_onednn` takes over. oneDNN's exceptions become errors of `op`.
std::unique_ptr<Executable> prepare_onednn(Op op, DType dtype,
                                           Recipe with_onednn,
                                           Recipe without_onednn);

// Estimates the memory that a primitive holds, including its generated code.
inline size_t primitive_bytes(DType dtype) {
  return dtype == DType::kBFloat16 ? 1 << 20 : 256 << 10;
}

const dnnl::engine& engine();

// For float32 or bfloat16.
dnnl::memory::data_type type_of(DType dtype);
dnnl::memory::desc describe(const Layout& layout, DType dtype);

// Primitives made with these take their workspace from the caller, which lets
// several threads run one at once and counts the memory in `memory_stats`.
dnnl::primitive_attr primitive_attributes();

// A primitive that is ready to run on raw pointers.
class Primitive {
 public:
  struct Argument {
    int name;  // DNNL_ARG_...
    const void* data;
  };

  Primitive() = default;
  explicit Primitive(const dnnl::primitive_desc_base& description);

  void run(std::initializer_list<Argument> arguments,
           bool clear_scratchpad = false) const;

 private:
  dnnl::primitive_desc_base description_;
  dnnl::primitive primitive_;
};

}  // namespace tandem::internal::cpu
