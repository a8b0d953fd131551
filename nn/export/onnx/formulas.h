// Finds how numbers follow the free sizes, from their values at a few of those.
//
// A number is explained by the ones that came before it, as a layer's sizes are
// by its input's. So each step is simple, although a deep network's last size
// is a long formula of its first.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "nn/export/onnx/graph.h"

namespace tandem::internal::onnx {

struct Formula {
  enum Kind : uint8_t {
    kFree,     // Free size number a.
    kSum,      // a x + b y + c
    kProduct,  // x y
    kFloor,    // (a x + c) / b, rounded down.
    kRatio,    // a x / (b y). Only this one need not be whole.
  };
  static constexpr int kOne = -1;

  Kind kind;
  int x = kOne, y = kOne;  // Earlier formulas.
  int64_t a = 1, b = 0, c = 0;
};

class Formulas {
 public:
  using Values = std::vector<double>;  // One for each point.

  // A point has a value for each free size.
  explicit Formulas(const std::vector<Integers>& points);

  // The number of a formula that gives `values`, which must vary. A ratio need
  // only round to the same numbers of `dtype`.
  std::optional<int> find(const Values& values, DType dtype = DType::kInt64);

  const Formula& operator[](int number) const { return formulas_[number]; }

  // The value of each formula.
  std::vector<double> evaluate(const Integers& point) const;

  // Such as "3*batch" or "(height+1)//2".
  std::string text(int number, const std::vector<std::string>& names) const;

 private:
  int add(const Formula& formula);
  bool gives(const Formula& formula, const Values& values, DType dtype) const;
  std::vector<int> newest_first() const;  // The whole ones.

  std::optional<int> as_line(const Values& values);
  std::optional<int> as_floor(const Values& values);
  std::optional<int> as_product(const Values& values);
  std::optional<int> as_plane(const Values& values);
  std::optional<int> as_ratio(const Values& values, DType dtype);

  std::vector<Integers> points_;
  std::vector<Formula> formulas_;
  std::vector<Values> values_;  // Of each formula.
  std::map<Values, int> known_;
};

}  // namespace tandem::internal::onnx
