// Python passes an op's options one by one, and C++ takes them in a trailing
// struct. These turn an op of the library into the function of a table's row.
// Each takes a tensor first, and then the types that are listed.
#pragma once

#include "python/bindings/table.h"
#include "tandem.h"

namespace tandem::python {

// kOp(input, {a}...): each argument is a parameter, or a struct's only field.
template <auto kOp, class... A>
constexpr auto kWith = [](T x, const A&... a) { return kOp(x, {a}...); };

// kOp(input, a..., {fields...}), where `Leading` is void(A...).
template <auto kOp, class Leading, class... Field>
constexpr auto kFields = nullptr;
template <auto kOp, class... A, class... Field>
constexpr auto kFields<kOp, void(A...), Field...> =
    [](T x, const A&... a, Field... f) { return kOp(x, a..., {f...}); };

// kOp(input, a...) or kOp(input, {a...}), with numbers from a last `generator`.
template <auto kOp, class... A>
constexpr auto kDraw = [](T x, A... a, GeneratorRef generator) {
  const GeneratorGuard guard(generator);
  if constexpr (std::invocable<decltype(kOp), T, A...>) {
    return std::invoke(kOp, x, a...);
  } else {
    return kOp(x, {a...});
  }
};

}  // namespace tandem::python
