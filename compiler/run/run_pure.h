// Tandem's own updates, such as Adam's, recorded once and then spliced in.
#pragma once

#include <cstdint>
#include <tuple>

#include "absl/functional/function_ref.h"
#include "autograd/tape/tensor_impl.h"
#include "compiler/record/arguments.h"

namespace tandem::internal {

class PureCall {
 public:
  explicit PureCall(intptr_t function) { arguments_.key.push_back(function); }

  const Tensor& add(const Tensor& tensor) {
    tensor.defined() ? arguments_.add(array_of(tensor))
                     : arguments_.add(Array());
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): run_pure's own.
    return tensor;
  }
  Scalar add(double number) { return arguments_.add(number); }
  bool add(bool flag) {
    arguments_.key.push_back(flag ? 1 : 0);
    return flag;
  }

  void run(absl::FunctionRef<void()> function) const;

 private:
  compiler::Arguments arguments_{6};
};

// Has the effect of `function(arguments...)` under no-grad. They are tensors,
// which may be undefined, bools, and doubles, which it gets as Scalars. It may
// write to the tensors and branch on the bools, but can only pass the scalars
// on to ops, and must touch nothing else. Outside a recording, its ops are
// fused by themselves.
template <class... Parameters, class... Args>
void run_pure(void (*function)(Parameters...), const Args&... arguments) {
  PureCall call(reinterpret_cast<intptr_t>(function));
  const std::tuple<Parameters...> added{call.add(arguments)...};
  call.run([&] { std::apply(function, added); });
}

}  // namespace tandem::internal
