// What the routines that call oneDNN share.
#pragma once

#include <initializer_list>

#include "oneapi/dnnl/dnnl.hpp"
#include "tensor/fail.h"
#include "tensor/layout.h"

namespace tandem::internal::cpu {

const dnnl::engine& engine();

// float32 memory with these sizes and strides.
dnnl::memory::desc describe(const Layout& layout);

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

  void run(std::initializer_list<Argument> arguments) const;

 private:
  dnnl::primitive_desc_base description_;
  dnnl::primitive primitive_;
};

// Returns `make()`, with oneDNN's exceptions turned into Tandem's.
template <class Make>
auto translating_errors(const char* op, Make make) {
  try {
    return make();
  } catch (const dnnl::error& error) {
    fail(op, ": oneDNN cannot run this: ", error.what());
  }
}

}  // namespace tandem::internal::cpu
