// Lets one piece of test code run eagerly and compiled:
//
//   Wrapper wrap(mode);
//   auto f = wrap([](const Tensor& x) { return x.sin(); });
//
// Functions are type-erased before they are compiled, so `Compiled` is
// instantiated once for each signature and not once for each lambda.
#pragma once

#include <functional>
#include <memory>
#include <ostream>
#include <utility>
#include <vector>

#include "tandem.h"

namespace tandem::test {

// The same values, by way of a product. A compiled call checks such values in
// its plan, and not at once.
inline Tensor late(const Tensor& x) {
  const Tensor column = x.detach().to(DType::kFloat32).reshape({-1, 1});
  return matmul(column, column.new_ones({1, 1})).view(x.shape()).to(x.dtype());
}

enum class Mode { kEager, kCompiled };

inline std::ostream& operator<<(std::ostream& out, Mode mode) {
  return out << (mode == Mode::kEager ? "eager" : "compiled");
}

class Wrapper {
 public:
  explicit Wrapper(Mode mode) : mode_(mode) {}

  bool compiles() const { return mode_ == Mode::kCompiled; }

  // `function` or compile(function), as a std::function.
  template <class F>
  auto operator()(F function) {
    return wrap(std::function(std::move(function)));
  }

  // Totals over everything wrapped so far.
  CompileStats stats() const {
    CompileStats total;
    for (const std::function<CompileStats()>& source : sources_) {
      const CompileStats part = source();
      total.calls += part.calls;
      total.compilations += part.compilations;
      total.recorded_ops += part.recorded_ops;
      total.kernel_launches += part.kernel_launches;
      total.graph_breaks += part.graph_breaks;
    }
    return total;
  }

 private:
  template <class Result, class... Args>
  std::function<Result(Args...)> wrap(std::function<Result(Args...)> function) {
    if (!compiles()) {
      return function;
    }
    const auto compiled =
        std::make_shared<Compiled<decltype(function)>>(std::move(function));
    sources_.emplace_back([compiled] { return compiled->stats(); });
    return [compiled](Args... args) {
      return (*compiled)(std::forward<Args>(args)...);
    };
  }

  Mode mode_;
  std::vector<std::function<CompileStats()>> sources_;
};

}  // namespace tandem::test
