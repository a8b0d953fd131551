#include "tests/ops/reference_layers.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tandem::test::reference {
namespace {

Shape with_last(Shape shape, int64_t row, int64_t column) {
  shape[shape.size() - 2] = row;
  shape.back() = column;
  return shape;
}

Size2d last_two(const Shape& shape) {
  return {shape[shape.size() - 2], shape.back()};
}

// The pixels of `x` in a rectangle, without those that lie outside `x`.
Line window(const Values& x, const Index& image, Size2d first, Size2d end) {
  const Size2d size = last_two(x.shape);
  Line line;
  for (int64_t row = first.height; row < end.height; ++row) {
    for (int64_t column = first.width; column < end.width; ++column) {
      if (row >= 0 && row < size.height && column >= 0 && column < size.width) {
        line.push_back(x.at(with_last(image, row, column)));
      }
    }
  }
  return line;
}

// Walks a place back inside. It stays outside for a constant border.
int64_t inside(int64_t place, int64_t size, nn::PadMode mode) {
  if (place >= 0 && place < size) {
    return place;
  }
  switch (mode) {
    case nn::PadMode::kReflect:
      return place < 0 ? -place : size - 1 - (place - size + 1);
    case nn::PadMode::kReplicate:
      return place < 0 ? 0 : size - 1;
    case nn::PadMode::kCircular:
      return place < 0 ? place + size : place - size;
    default:
      return -1;
  }
}

}  // namespace

double length(const Line& line) {
  return std::sqrt(
      std::inner_product(line.begin(), line.end(), line.begin(), 0.0));
}

Values pad(const Values& x, const Shape& amounts, nn::PadMode mode,
           double value) {
  const Size2d size = last_two(x.shape);
  return generate(
      with_last(x.shape, size.height + amounts[2] + amounts[3],
                size.width + amounts[0] + amounts[1]),
      [&](const Index& i) {
        const int64_t row =
            inside(last_two(i).height - amounts[2], size.height, mode);
        const int64_t column = inside(i.back() - amounts[0], size.width, mode);
        return row < 0 || column < 0 ? value : x.at(with_last(i, row, column));
      });
}

Values nearest(const Values& x, Size2d size) {
  return generate(with_last(x.shape, size.height, size.width),
                  [&](const Index& i) {
                    return x.at(with_last(i, i[2] * x.shape[2] / size.height,
                                          i[3] * x.shape[3] / size.width));
                  });
}

// Each pixel counts by a tent around the place.
Values bilinear(const Values& x, Size2d size,
                double (*source)(size_t axis, double index)) {
  return generate(
      with_last(x.shape, size.height, size.width), [&](const Index& i) {
        double sum = 0;
        for_each_index({x.shape[2], x.shape[3]}, [&](const Index& pixel) {
          double weight = 1;
          for (size_t axis : {0, 1}) {
            const double place = std::clamp(source(axis, i[2 + axis]), 0.0,
                                            x.shape[2 + axis] - 1.0);
            weight *= std::max(1 - std::abs(place - pixel[axis]), 0.0);
          }
          sum += weight * x.at(with_last(i, pixel[0], pixel[1]));
        });
        return sum;
      });
}

Values pixel_shuffle(const Values& x, int64_t factor) {
  const size_t channel = x.shape.size() - 3;
  Shape shape = with_last(x.shape, last_two(x.shape).height * factor,
                          x.shape.back() * factor);
  shape[channel] /= factor * factor;
  return generate(shape, [&](const Index& i) {
    const auto [row, column] = last_two(i);
    Index from = with_last(i, row / factor, column / factor);
    from[channel] =
        (i[channel] * factor + row % factor) * factor + column % factor;
    return x.at(from);
  });
}

Values avg_pool(const Values& x, Size2d kernel, Size2d stride, Size2d padding,
                bool counts_padding) {
  const auto count = [&](size_t axis) {
    return (last_two(x.shape)[axis] + 2 * padding[axis] - kernel[axis]) /
               stride[axis] +
           1;
  };
  return generate(with_last(x.shape, count(0), count(1)), [&](const Index& i) {
    const Size2d first(last_two(i).height * stride.height - padding.height,
                       i.back() * stride.width - padding.width);
    const Line line =
        window(x, i, first,
               {first.height + kernel.height, first.width + kernel.width});
    return counts_padding ? total(line) / (kernel.height * kernel.width)
                          : average(line);
  });
}

Values adaptive_pool(const Values& x, Size2d size, double (*f)(const Line&)) {
  return generate(
      with_last(x.shape, size.height, size.width), [&](const Index& i) {
        const auto edge = [&](size_t axis, int64_t next) {
          const double place = 1.0 * (last_two(i)[axis] + next) *
                               last_two(x.shape)[axis] / size[axis];
          return static_cast<int64_t>(next == 0 ? std::floor(place)
                                                : std::ceil(place));
        };
        return f(
            window(x, i, {edge(0, 0), edge(1, 0)}, {edge(0, 1), edge(1, 1)}));
      });
}

Values standardize_runs(Values x, int64_t count, double eps) {
  for (auto run = x.data.begin(); run != x.data.end(); run += count) {
    Line line(run, run + count);
    const double mean = average(line);
    for (double& value : line) {
      value -= mean;
    }
    const double deviation = std::sqrt(std::pow(length(line), 2) / count + eps);
    std::ranges::transform(line, run,
                           [&](double value) { return value / deviation; });
  }
  return x;
}

Values embedding(const Values& indices, const Values& table) {
  Shape shape = indices.shape;
  shape.push_back(table.shape[1]);
  return generate(shape, [&](const Index& i) {
    return table.at(
        {static_cast<int64_t>(indices.at({i.begin(), i.end() - 1})), i.back()});
  });
}

Values attention(
    const Values& query, const Values& key, const Values& value, double scale,
    const std::function<double(int64_t query, int64_t key)>& bias) {
  const auto [queries, features] = last_two(query.shape);
  return generate(
      with_last(query.shape, queries, value.shape.back()), [&](const Index& i) {
        const int64_t q = last_two(i).height;
        double sum = 0;
        double weights = 0;
        for (int64_t k = 0; k < last_two(key.shape).height; ++k) {
          double score = 0;
          for (int64_t f = 0; f < features; ++f) {
            score += query.at(with_last(i, q, f)) * key.at(with_last(i, k, f));
          }
          const double weight = std::exp(score * scale + bias(q, k));
          sum += weight * value.at(with_last(i, k, i.back()));
          weights += weight;
        }
        return weights > 0 ? sum / weights : 0;
      });
}

Values nll(const Values& scores, const Values& labels, const Values& weight,
           int64_t ignored) {
  double sum = 0;
  double weights = 0;
  for (int64_t i = 0; i < labels.shape[0]; ++i) {
    if (const auto label = static_cast<int64_t>(labels.data[i]);
        label != ignored) {
      sum -= weight.data[label] * scores.at({i, label});
      weights += weight.data[label];
    }
  }
  return {{}, {sum / weights}};
}

}  // namespace tandem::test::reference
