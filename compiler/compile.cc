#include "compiler/compile.h"

#include <ostream>

#include "compiler/record/compiled_function.h"
#include "tensor/fail.h"

namespace tandem::internal {

CompiledBase::CompiledBase(const CompileOptions& options) {
  const auto require = [](const char* name, int64_t value, int64_t least) {
    if (value < least) {
      fail("compile: ", name, " must be at least ", least, ", but is ", value);
    }
  };
  require("max_plans", options.max_plans, 1);
  require("max_cache_bytes", options.max_cache_bytes, 0);
  require("patience", options.patience, 1);
  compiled_ = std::make_shared<compiler::CompiledFunction>(options);
}

CompileStats CompiledBase::stats() const { return compiled().cache().stats(); }
std::string CompiledBase::explain() const {
  return compiler::explain(compiled());
}
std::string CompiledBase::to_dot() const {
  return compiler::to_dot(compiled());
}

compiler::CompiledFunction& CompiledBase::compiled() const {
  if (compiled_ == nullptr) {
    fail("compile: this compiled function has been moved from");
  }
  return *compiled_;
}

void CompiledBase::run(std::span<const Tensor* const> arguments,
                       const std::function<void()>& body) const {
  compiled().call(arguments, body);
}

}  // namespace tandem::internal

std::ostream& tandem::operator<<(std::ostream& out, const CompileStats& stats) {
  return out << "calls: " << stats.calls
             << ", compilations: " << stats.compilations
             << ", recorded ops: " << stats.recorded_ops
             << ", kernel launches: " << stats.kernel_launches
             << ", graph breaks: " << stats.graph_breaks;
}
