#include "tests/ops/reference.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tandem::test::reference {
namespace {

Shape broadcast(Shape a, Shape b) {
  if (a.size() < b.size()) {
    std::swap(a, b);
  }
  for (size_t d = 0; d < b.size(); ++d) {
    int64_t& size = a[a.size() - b.size() + d];
    size = size == 1 ? b[d] : size;
  }
  return a;
}

Shape without(Shape shape, size_t dim) {
  shape.erase(shape.begin() + dim);
  return shape;
}

Shape with(Shape shape, size_t dim, int64_t value) {
  shape[dim] = value;
  return shape;
}

Values zeros_of(const Shape& shape) { return {shape, Line(count_of(shape))}; }

// Calls visit(input, weight, output) with the positions of the two factors of
// every product in a convolution, and of the sum that it belongs to.
template <class F>
void for_each_product(const Shape& x, const Shape& w, const Shape& y,
                      const nn::ConvOptions& o, F visit) {
  size_t output = 0;
  for_each_index(y, [&](const Index& i) {
    const int64_t first_channel = i[1] / (w[0] / o.groups) * w[1];
    for (int64_t r = 0; r < w[2]; ++r) {
      for (int64_t s = 0; s < w[3]; ++s) {
        const int64_t row =
            i[2] * o.stride.height + r * o.dilation.height - o.padding.height;
        const int64_t column =
            i[3] * o.stride.width + s * o.dilation.width - o.padding.width;
        if (row < 0 || row >= x[2] || column < 0 || column >= x[3]) {
          continue;
        }
        for (int64_t c = 0; c < w[1]; ++c) {
          visit(
              ((i[0] * x[1] + first_channel + c) * x[2] + row) * x[3] + column,
              ((i[1] * w[1] + c) * w[2] + r) * w[3] + s, output);
        }
      }
    }
    ++output;
  });
}

}  // namespace

Values each(const std::vector<Values>& operands,
            double (*f)(double, double, double)) {
  Shape shape;
  for (const Values& operand : operands) {
    shape = broadcast(shape, operand.shape);
  }
  return generate(shape, [&](const Index& i) {
    const auto at = [&](size_t k) {
      return k < operands.size() ? operands[k].at(i) : 0;
    };
    return f(at(0), at(1), at(2));
  });
}

double total(const Line& line) {
  return std::accumulate(line.begin(), line.end(), 0.0);
}

double average(const Line& line) {
  return total(line) / static_cast<double>(line.size());
}

double largest(const Line& line) { return std::ranges::max(line); }

double first_peak(const Line& line) {
  return static_cast<double>(std::ranges::max_element(line) - line.begin());
}

Values reduce(const Values& x, double (*f)(const Line&), const Dims& dims,
              bool keepdim) {
  Values result;
  Shape dropped;
  for (int64_t d = 0; d < std::ssize(x.shape); ++d) {
    const bool reduced = dims.empty() || std::ranges::count(dims, d) > 0;
    result.shape.push_back(reduced ? 1 : x.shape[d]);
    if (!reduced) {
      dropped.push_back(x.shape[d]);
    }
  }
  std::vector<Line> lines(count_of(result.shape));
  for_each_index(x.shape, [&](const Index& i) {
    lines[result.position(i)].push_back(x.at(i));
  });
  for (const Line& line : lines) {
    result.data.push_back(f(line));
  }
  return keepdim ? result : reshape(result, dropped);
}

Values log_softmax(const Values& x, int64_t dim) {
  const Values powers =
      each({x}, [](double a, double, double) { return std::exp(a); });
  const Values totals = reduce(powers, total, dim, true);
  return generate(x.shape, [&](const Index& i) {
    return std::log(powers.at(i) / totals.at(i));
  });
}

Values reshape(Values x, const Shape& shape) {
  x.shape = shape;
  return x;
}

Values expand(const Values& x, const Shape& shape) {
  return generate(shape, [&](const Index& i) { return x.at(i); });
}

Values permute(const Values& x, const Dims& order) {
  Shape shape;
  for (int64_t d : order) {
    shape.push_back(x.shape[d]);
  }
  return generate(shape, [&](const Index& i) {
    Index from = i;
    for (size_t d = 0; d < order.size(); ++d) {
      from[order[d]] = i[d];
    }
    return x.at(from);
  });
}

Values slice(const Values& x, int64_t dim, int64_t start, int64_t length) {
  return generate(with(x.shape, dim, length), [&](const Index& i) {
    return x.at(with(i, dim, start + i[dim]));
  });
}

Values gather(const Values& x, int64_t dim, const Values& index) {
  return generate(index.shape, [&](const Index& i) {
    return x.at(with(i, dim, std::lround(index.at(i))));
  });
}

Values index_select(const Values& x, int64_t dim, const Values& index) {
  return generate(with(x.shape, dim, std::ssize(index.data)),
                  [&](const Index& i) {
                    return x.at(with(i, dim, std::lround(index.data[i[dim]])));
                  });
}

Values scatter_add(Values x, int64_t dim, const Values& index,
                   const Values& source) {
  for_each_index(index.shape, [&](const Index& i) {
    x.data[x.position(with(i, dim, std::lround(index.at(i))))] += source.at(i);
  });
  return x;
}

Values join(const Values& a, const Values& b, int64_t dim) {
  const int64_t seam = a.shape[dim];
  return generate(with(a.shape, dim, seam + b.shape[dim]), [&](const Index& i) {
    return i[dim] < seam ? a.at(i) : b.at(with(i, dim, i[dim] - seam));
  });
}

Values matmul(const Values& a, const Values& b) {
  if (b.shape.size() == 1) {
    const Values y = matmul(a, reshape(b, {b.shape[0], 1}));
    return reshape(y, without(y.shape, y.shape.size() - 1));
  }
  if (a.shape.size() == 1) {
    const Values y = matmul(reshape(a, {1, a.shape[0]}), b);
    return reshape(y, without(y.shape, y.shape.size() - 2));
  }
  const Shape shape = broadcast(with(a.shape, a.shape.size() - 1, 1),
                                with(b.shape, b.shape.size() - 2, 1));
  return generate(shape, [&](const Index& i) {
    double sum = 0;
    for (int64_t k = 0; k < a.shape.back(); ++k) {
      sum += a.at(with(i, i.size() - 1, k)) * b.at(with(i, i.size() - 2, k));
    }
    return sum;
  });
}

Values linear(const Values& x, const Values& weight, const Values& bias) {
  return each({matmul(x, permute(weight, {1, 0})), bias},
              [](double a, double b, double) { return a + b; });
}

Values conv(const Values& x, const Values& weight, const nn::ConvOptions& o) {
  Shape shape{x.shape[0], weight.shape[0]};
  for (size_t axis : {0, 1}) {
    const int64_t last_start = x.shape[2 + axis] + 2 * o.padding[axis] - 1 -
                               o.dilation[axis] * (weight.shape[2 + axis] - 1);
    shape.push_back(last_start / o.stride[axis] + 1);
  }
  Values y = zeros_of(shape);
  for_each_product(x.shape, weight.shape, shape, o,
                   [&](size_t in, size_t w, size_t out) {
                     y.data[out] += x.data[in] * weight.data[w];
                   });
  return y;
}

Values conv_input_grad(const Values& g, const Values& weight,
                       const Shape& input, const nn::ConvOptions& o) {
  Values result = zeros_of(input);
  for_each_product(input, weight.shape, g.shape, o,
                   [&](size_t in, size_t w, size_t out) {
                     result.data[in] += g.data[out] * weight.data[w];
                   });
  return result;
}

Values conv_weight_grad(const Values& g, const Values& x, const Shape& weight,
                        const nn::ConvOptions& o) {
  Values result = zeros_of(weight);
  for_each_product(x.shape, weight, g.shape, o,
                   [&](size_t in, size_t w, size_t out) {
                     result.data[w] += g.data[out] * x.data[in];
                   });
  return result;
}

Values conv_transpose(const Values& x, const Values& weight,
                      const nn::ConvOptions& o) {
  Shape shape{x.shape[0], weight.shape[1] * o.groups};
  for (size_t axis : {0, 1}) {
    shape.push_back((x.shape[2 + axis] - 1) * o.stride[axis] +
                    (weight.shape[2 + axis] - 1) * o.dilation[axis] + 1 -
                    2 * o.padding[axis] + o.output_padding[axis]);
  }
  return conv_input_grad(x, weight, shape, o);
}

Values add_bias(const Values& x, const Values& bias) {
  return generate(x.shape,
                  [&](const Index& i) { return x.at(i) + bias.data[i[1]]; });
}

Values max_pool(const Values& x, Size2d kernel, Size2d stride, Size2d padding) {
  Shape shape = x.shape;
  for (size_t axis : {0, 1}) {
    shape[2 + axis] =
        (shape[2 + axis] + 2 * padding[axis] - kernel[axis]) / stride[axis] + 1;
  }
  return generate(shape, [&](const Index& i) {
    Line window;
    for_each_index({kernel.height, kernel.width}, [&](const Index& k) {
      const int64_t row = i[2] * stride.height + k[0] - padding.height;
      const int64_t column = i[3] * stride.width + k[1] - padding.width;
      if (row >= 0 && row < x.shape[2] && column >= 0 && column < x.shape[3]) {
        window.push_back(x.at({i[0], i[1], row, column}));
      }
    });
    return largest(window);
  });
}

Values standardize(const Values& x, double eps) {
  Dims others{0};
  for (int64_t d = 2; d < std::ssize(x.shape); ++d) {
    others.push_back(d);
  }
  const auto variance = [](const Line& line) {
    const double mean = average(line);
    Line squares;
    for (double value : line) {
      squares.push_back((value - mean) * (value - mean));
    }
    return average(squares);
  };
  return standardize(x, reduce(x, average, others), reduce(x, variance, others),
                     eps);
}

Values standardize(const Values& x, const Values& mean, const Values& variance,
                   double eps) {
  return generate(x.shape, [&](const Index& i) {
    return (x.at(i) - mean.data[i[1]]) / std::sqrt(variance.data[i[1]] + eps);
  });
}

Values affine(const Values& x, const Values& weight, const Values& bias) {
  return generate(x.shape, [&](const Index& i) {
    return x.at(i) * weight.data[i[1]] + bias.data[i[1]];
  });
}

Values cross_entropy(const Values& logits, const Values& labels,
                     const CrossEntropy& options) {
  const int64_t dim = logits.shape.size() == 1 ? 0 : 1;
  const int64_t classes = logits.shape[dim];
  const Values scores = log_softmax(logits, dim);
  double total_weight = 0;
  Values losses = generate(labels.shape, [&](Index i) {
    const auto label = static_cast<int64_t>(labels.at(i));
    double loss = 0;
    i.insert(i.begin() + dim, 0);
    for (int64_t c = 0; c < classes && label != options.ignore_index; ++c) {
      const double weight = options.weight ? options.weight->data[c] : 1;
      const double share = (c == label ? 1 - options.smoothing : 0) +
                           options.smoothing / static_cast<double>(classes);
      loss -= weight * share * scores.at(with(i, dim, c));
      total_weight += c == label ? weight : 0;
    }
    return loss;
  });
  if (options.reduction == nn::Reduction::kNone) {
    return losses;
  }
  const bool mean = options.reduction == nn::Reduction::kMean;
  return {{}, {total(losses.data) / (mean ? total_weight : 1)}};
}

double binary_cross_entropy(double logit, double target, double pos_weight) {
  const double p = 1 / (1 + std::exp(-logit));
  return -pos_weight * target * std::log(p) - (1 - target) * std::log(1 - p);
}

}  // namespace tandem::test::reference
