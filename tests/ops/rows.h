// To test a new op, add a row to one of the *_rows.cc files:
//
//   {"a.exp()", unary(), OP(a.exp()), EACH(std::exp(a))},
//
// That is the op in PyTorch, the inputs to try, the op in Tandem, and what it
// must give: EACH for a formula of single elements, TRUTH for one of `Values`.
#pragma once

#include <functional>
#include <initializer_list>
#include <vector>

#include "tests/ops/reference.h"
#include "tests/ops/samples.h"

namespace tandem::test {

namespace ref = reference;
using Cases = std::vector<Case>;

template <class T>
const T& operand(const std::vector<T>& inputs, size_t i) {
  static const T kAbsent{};
  return i < inputs.size() ? inputs[i] : kAbsent;
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define FUNCTION_OF(T, ...)                                            \
  [](const std::vector<T>& in) -> T {                                  \
    [[maybe_unused]] const T &a = operand(in, 0), &b = operand(in, 1), \
                             &c = operand(in, 2), &d = operand(in, 3), \
                             &e = operand(in, 4);                      \
    return __VA_ARGS__;                                                \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define FORMULA(...)                                       \
  []([[maybe_unused]] double a, [[maybe_unused]] double b, \
     [[maybe_unused]] double c) -> double { return __VA_ARGS__; }
#define OP(...) FUNCTION_OF(Tensor, __VA_ARGS__)
#define TRUTH(...) FUNCTION_OF(Values, __VA_ARGS__)
#define EACH(...) TRUTH(ref::each(in, FORMULA(__VA_ARGS__)))

// Each element of a result of that shape, by its index `i`.
#define ELEMENTS(shape, ...)  \
  TRUTH(generate(Shape shape, \
                 [&](const Index& i) -> double { return __VA_ARGS__; }))
#define DIMS(...) {__VA_ARGS__}

inline int64_t whole(double value) { return static_cast<int64_t>(value); }

// Of term(0) to term(count - 1).
double sum_below(int64_t count, const std::function<double(int64_t)>& term);

Cases operator+(Cases a, const Cases& b);

// Each shape is a case, of one input.
Cases one(std::initializer_list<Shape> shapes, Draw draw = Draw::kAny);

// Each list of shapes is a case; `draws` go with its first shapes.
Cases many(std::initializer_list<std::initializer_list<Shape>> lists,
           const std::vector<Draw>& draws = {});

// Each file has a namespace, since they use the same short names.
namespace core_rows {
std::vector<Sample> all();
}
namespace selection_rows {
std::vector<Sample> all();
}
namespace model_rows {
std::vector<Sample> all();
}
namespace pointwise_rows {
std::vector<Sample> all();
}
namespace matrix_rows {
std::vector<Sample> all();
}
namespace ordering_rows {
std::vector<Sample> all();
}
namespace spatial_rows {
std::vector<Sample> all();
}
namespace derived_rows {
std::vector<Sample> all();
}
namespace functional_rows {
std::vector<Sample> all();
}

}  // namespace tandem::test
