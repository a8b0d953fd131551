#include "tests/ops/samples.h"

#include "tests/ops/rows.h"

namespace tandem::test {

Cases operator+(Cases a, const Cases& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Cases one(std::initializer_list<Shape> shapes, Draw draw) {
  Cases cases;
  for (const Shape& shape : shapes) {
    cases.push_back({{shape, draw}});
  }
  return cases;
}

Cases many(std::initializer_list<std::initializer_list<Shape>> lists,
           const std::vector<Draw>& draws) {
  Cases cases;
  for (const auto& shapes : lists) {
    Case& inputs = cases.emplace_back();
    for (const Shape& shape : shapes) {
      inputs.push_back({shape, operand(draws, inputs.size())});
    }
  }
  return cases;
}

const std::vector<Sample>& samples() {
  static const std::vector<Sample> kSamples = [] {
    std::vector<Sample> all;
    for (const auto& rows : {core_rows(), selection_rows(), model_rows()}) {
      all.insert(all.end(), rows.begin(), rows.end());
    }
    return all;
  }();
  return kSamples;
}

}  // namespace tandem::test
