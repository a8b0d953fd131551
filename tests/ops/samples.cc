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

double sum_below(int64_t count, const std::function<double(int64_t)>& term) {
  double sum = 0;
  for (int64_t k = 0; k < count; ++k) {
    sum += term(k);
  }
  return sum;
}

const std::vector<Sample>& samples() {
  static const std::vector<Sample> kSamples = [] {
    std::vector<Sample> all;
    for (const auto& rows :
         {core_rows::all(), selection_rows::all(), model_rows::all(),
          pointwise_rows::all(), matrix_rows::all(), ordering_rows::all(),
          functional_rows::all(), spatial_rows::all(), derived_rows::all()}) {
      all.insert(all.end(), rows.begin(), rows.end());
    }
    return all;
  }();
  return kSamples;
}

}  // namespace tandem::test
