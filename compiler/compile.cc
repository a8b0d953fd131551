#include "compiler/compile.h"

#include "compiler/explain.h"
#include "compiler/record/compiled_function.h"
#include "tensor/fail.h"

namespace tandem::internal {

CompiledBase::CompiledBase() : region_(std::make_shared<compiler::Region>()) {}

CompileStats CompiledBase::stats() const { return region().cache().stats(); }
std::string CompiledBase::explain() const {
  return compiler::explain(region());
}
std::string CompiledBase::to_dot() const { return compiler::to_dot(region()); }

compiler::Region& CompiledBase::region() const {
  if (region_ == nullptr) {
    fail("compile: this compiled function has been moved from");
  }
  return *region_;
}

void CompiledBase::run(std::span<const Tensor* const> arguments,
                       const std::function<void()>& body) const {
  region().call(arguments, body);
}

}  // namespace tandem::internal
