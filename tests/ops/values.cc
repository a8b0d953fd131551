#include "tests/ops/values.h"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace tandem::test {

size_t Values::position(const Index& index) const {
  const size_t skipped = index.size() - shape.size();
  size_t flat = 0;
  for (size_t d = 0; d < shape.size(); ++d) {
    flat = flat * shape[d] + (shape[d] == 1 ? 0 : index[skipped + d]);
  }
  return flat;
}

int64_t count_of(const Shape& shape) {
  int64_t count = 1;
  for (int64_t size : shape) {
    count *= size;
  }
  return count;
}

void for_each_index(const Shape& shape,
                    const std::function<void(const Index&)>& visit) {
  Index index = Shape::filled(shape.size(), 0);
  for (int64_t left = count_of(shape); left > 0; --left) {
    visit(index);
    for (size_t d = shape.size(); d-- > 0;) {
      if (++index[d] < shape[d]) {
        break;
      }
      index[d] = 0;
    }
  }
}

Values generate(const Shape& shape,
                const std::function<double(const Index&)>& element) {
  Values result{shape};
  for_each_index(shape,
                 [&](const Index& i) { result.data.push_back(element(i)); });
  return result;
}

Values spread(const Shape& shape, double low, double high, std::mt19937& rng) {
  const int64_t count = count_of(shape);
  std::uniform_real_distribution<double> jitter(0.2, 0.8);
  Values result{shape};
  for (int64_t i = 0; i < count; ++i) {
    const double fraction =
        (static_cast<double>(i) + jitter(rng)) / static_cast<double>(count);
    result.data.push_back(static_cast<float>(low + (high - low) * fraction));
  }
  std::ranges::shuffle(result.data, rng);
  return result;
}

Tensor to_tensor(const Values& values, DType floating, Device device) {
  return tensor(
      values.data, values.shape,
      {values.dtype == DType::kFloat64 ? floating : values.dtype, device});
}

Values to_values(const Tensor& tensor) {
  return {tensor.shape(), tensor.to_vector<double>(), tensor.dtype()};
}

std::string difference(const Values& actual, const Values& expected,
                       double tolerance) {
  std::ostringstream out;
  if (actual.shape != expected.shape) {
    out << "shape " << actual.shape << " should be " << expected.shape;
    return out.str();
  }
  double typical = 0;
  for (double value : expected.data) {
    typical += std::isfinite(value) ? std::abs(value) : 0;
  }
  typical = std::max(0.1, typical / static_cast<double>(std::max<size_t>(
                                        expected.data.size(), 1)));
  for (size_t i = 0; i < expected.data.size(); ++i) {
    const double got = actual.data[i];
    const double want = expected.data[i];
    if (std::isfinite(want)
            ? std::abs(got - want) <= tolerance * (std::abs(want) + typical)
            : got == want || (std::isnan(got) && std::isnan(want))) {
      continue;
    }
    out.precision(15);
    out << "element " << i << " of " << actual.shape << " is " << got
        << " but should be " << want;
    break;
  }
  return out.str();
}

}  // namespace tandem::test
