#include "compiler/run_fused.h"

#include <memory>

#include "absl/base/no_destructor.h"
#include "compiler/record/compiled_function.h"

namespace tandem::internal {

void run_fused(absl::FunctionRef<void()> work) {
  static const absl::NoDestructor compiled(
      std::make_shared<compiler::CompiledFunction>());
  (*compiled)->fuse(work);
}

}  // namespace tandem::internal
