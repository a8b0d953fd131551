#include "tests/cpu/products.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <random>

#include "tensor/fail.h"
#include "tensor/ir/half.h"

namespace tandem::test {
namespace {

using internal::numel;
using internal::Op;
using internal::OperandType;
using internal::OpSpec;
using internal::Window;

// Enough for three threads to share, and for Winograd's algorithm to be chosen.
constexpr int64_t kMaxMultiplications = 12'000'000;
constexpr int64_t kMaxElements = 400'000;

class Dice {
 public:
  explicit Dice(uint64_t seed) : bits_(seed) {}

  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(bits_() % (most - least + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  int64_t among(std::initializer_list<int64_t> values) {
    return values.begin()[between(0, std::ssize(values) - 1)];
  }
  Size2d pair(int64_t least, int64_t most) {
    const int64_t first = between(least, most);
    return {first, one_in(2) ? between(least, most) : first};
  }
  // Whole vectors half of the time, since libraries have other code for those.
  int64_t channels() {
    return one_in(2) ? among({8, 16, 16, 24, 32, 32, 48, 64, 128})
                     : between(1, among({8, 20, 20, 80}));
  }
  DType dtype() {
    return one_in(16)   ? DType::kFloat64
           : one_in(16) ? DType::kFloat16
           : one_in(6)  ? DType::kBFloat16
                        : DType::kFloat32;
  }

  std::vector<double> values(const Shape& shape) {
    std::vector<double> result(numel(shape));
    for (double& value : result) {
      value = static_cast<double>(between(-4, 4));
    }
    return result;
  }

 private:
  std::mt19937_64 bits_;
};

Product random_matmul(Dice& dice, DType dtype) {
  int64_t batch = 0, m = 0, k = 0, n = 0;
  // Three long sides, few columns, or anything.
  const int64_t kind = dice.between(0, 2);
  const auto side = [&] {
    return kind == 0 ? dice.between(129, 260)
                     : dice.between(1, dice.among({3, 20, 140, 700, 3000}));
  };
  do {
    batch = dice.among({1, 1, 1, 2, 5});
    m = side();
    k = side();
    n = kind == 1 ? dice.between(1, 15) : side();
  } while (batch * m * k * n > kMaxMultiplications ||
           batch * std::max({m * k, k * n, m * n}) > kMaxElements ||
           (kind == 1 && m * k < 30'000));
  const auto operand = [&](const Shape& shape, bool transposed) {
    return OperandType{dtype, false,
                       transposed ? internal::dense(shape, {0, 2, 1})
                                  : internal::row_major(shape)};
  };
  Product product{{Op::kMatmul,
                   dtype,
                   {},
                   {operand({batch, m, k}, dice.one_in(2)),
                    operand({batch, k, n}, dice.one_in(2))},
                   {operand({batch, m, n}, false)}},
                  {dice.values({batch, m, k}), dice.values({batch, k, n})},
                  std::vector<double>(batch * m * n)};
  const Shape& a = product.spec.inputs[0].layout.strides;
  const Shape& b = product.spec.inputs[1].layout.strides;
  for (int64_t cell = 0; cell < batch * m * n; ++cell) {
    const int64_t matrix = cell / n / m;
    const double* row = &product.inputs[0][matrix * a[0] + cell / n % m * a[1]];
    const double* column = &product.inputs[1][matrix * b[0] + cell % n * b[2]];
    double sum = 0;
    for (int64_t p = 0; p < k; ++p) {
      sum += row[p * a[2]] * column[p * b[1]];
    }
    product.expected[cell] = sum;
  }
  return product;
}

// A convolution's sizes, as they are drawn.
struct Sizes {
  Window window;
  int64_t batch, in, out;  // The channels are those of a group.
  Size2d image;
};

Sizes any_sizes(Dice& dice) {
  Window w{dice.pair(1, dice.among({1, 3, 5, 11})),
           dice.pair(1, dice.among({1, 2, 2, 5})),
           dice.pair(0, dice.among({0, 2, 2, 6})),
           dice.pair(1, dice.among({1, 1, 4}))};
  const bool depthwise = dice.one_in(6);
  w.groups = depthwise ? dice.channels() : dice.among({1, 1, 1, 2, 3});
  return {w, dice.between(1, dice.among({2, 4, 7, 20})),
          depthwise ? 1 : dice.channels(),
          depthwise ? dice.among({1, 1, 2}) : dice.channels(),
          dice.pair(1, dice.among({4, 8, 20, 40, 100}))};
}

// Those that some algorithms need, and that would seldom come by chance.
Sizes random_sizes(Dice& dice, int64_t kind) {
  Sizes s = any_sizes(dice);
  switch (kind) {
    case 0:  // Pointwise, on more pixels than oneDNN takes in one block.
      s.window = {1, dice.pair(1, 3), 0, 1, dice.among({1, 1, 1, 2})};
      s.in = dice.between(1, dice.among({8, 16, 40}));
      s.out = dice.channels();
      s.image = dice.pair(4, 22);
      s.image = {s.image.height * 6 + dice.among({0, 0, 0, 1}),
                 s.image.width * 6};  // It has other code if strides divide it.
      break;
    case 1:  // For Winograd's.
      s.window = dice.one_in(2) ? Window{3, 1} : Window{4, 2};
      s.window.padding = dice.pair(0, 2);
      s.in = dice.between(32, 70);
      s.out = dice.between(32, 70);
      s.image = dice.pair(6, 30);
      break;
    case 2:  // A large batch of small images.
      s.window.groups = 1;
      s.batch = dice.between(8, 80);
      s.in = dice.channels();
      s.out = dice.channels();
      s.image = dice.pair(1, 14);
      break;
    case 3:  // Depthwise.
      s.window.groups = dice.channels() + dice.between(0, 1);
      s.in = s.out = 1;
      break;
    case 4:  // To a picture.
      s.window = {dice.pair(1, 9), 1, dice.pair(0, 3)};
      s.in = dice.channels();
      s.out = dice.between(1, 4);
      break;
    case 5:  // For Winograd's 3x3, whose threads share out tiles.
      s.window = {3, 1, dice.pair(0, 3)};
      s.in = dice.channels();
      s.out = dice.channels();
      s.image = dice.pair(12, 50);
      break;
    case 6:  // From a picture to a picture.
      s.window = {dice.pair(1, 7), 1, dice.pair(0, 2)};
      s.in = dice.between(1, 4);
      s.out = dice.between(1, 4);
      s.image = dice.pair(1, 90);
      break;
    case 7:  // The end of a deep net, where taps may see only padding.
      s.window = {dice.pair(1, 4), dice.pair(1, 2), dice.pair(0, 2)};
      s.batch = dice.between(1, 80);
      s.in = dice.between(32, 140);
      s.out = dice.between(32, 140);
      s.image = dice.pair(1, dice.among({1, 1, 3}));
      break;
    case 8:  // Large enough for bfloat16's instructions, and often dilated.
      s.window = {dice.pair(1, 5), dice.pair(1, 3), dice.pair(0, 3),
                  dice.pair(1, dice.among({1, 3}))};
      s.in = dice.between(32, 70);
      s.out = dice.between(32, 70);
      s.image = dice.pair(12, 40);
      break;
    default:
      break;
  }
  return s;
}

struct Layer {
  Window window;
  Shape input, weight, output;
};

Layer random_layer(Dice& dice) {
  const int64_t kind = dice.between(0, 13);
  // A few are as large as a real network's.
  const int64_t scale = dice.one_in(40) ? 3 : 1;
  while (true) {
    const auto [w, batch, in, out, image] = random_sizes(dice, kind);
    const int64_t wider = dice.between(1, scale);
    Layer layer{w,
                {batch, in * w.groups},
                {out * w.groups * wider, in, w.kernel.height, w.kernel.width},
                {batch, out * w.groups * wider}};
    for (size_t axis : {0, 1}) {
      const int64_t reach = (w.kernel[axis] - 1) * w.dilation[axis] + 1;
      const int64_t size =
          std::max(image[axis] * scale, reach - 2 * w.padding[axis]);
      layer.input.push_back(size);
      layer.output.push_back(
          (size + 2 * w.padding[axis] - reach) / w.stride[axis] + 1);
    }
    if (numel(layer.output) / layer.weight[0] * numel(layer.weight) <=
            kMaxMultiplications * scale * scale &&
        std::max({numel(layer.input), numel(layer.weight),
                  numel(layer.output)}) <= kMaxElements * scale * scale) {
      return layer;
    }
  }
}

// Calls visit(input, weight, output) with the offsets of a group's first
// channel in each pair that the convolution multiplies, and of their sum.
template <class Visit>
void for_each_pair(const Layer& layer, Visit visit) {
  const auto& [w, in, weight, out] = layer;
  const int64_t taps = w.kernel.height * w.kernel.width;
  for (int64_t p = 0; p < out[0] * out[2] * out[3]; ++p) {
    for (int64_t t = 0; t < taps; ++t) {
      const int64_t y = p / out[3] % out[2] * w.stride.height -
                        w.padding.height +
                        t / w.kernel.width * w.dilation.height;
      const int64_t x = p % out[3] * w.stride.width - w.padding.width +
                        t % w.kernel.width * w.dilation.width;
      if (y < 0 || y >= in[2] || x < 0 || x >= in[3]) {
        continue;
      }
      const int64_t pixel = (p / out[3] / out[2] * in[2] + y) * in[3] + x;
      for (int64_t o = 0; o < out[1]; ++o) {
        visit(pixel * in[1] + o * w.groups / out[1] * weight[1],
              (o * taps + t) * weight[1], p * out[1] + o);
      }
    }
  }
}

std::vector<Product> random_convolution(Dice& dice, DType dtype) {
  const Layer layer = random_layer(dice);
  std::vector<double> x = dice.values(layer.input);
  std::vector<double> w = dice.values(layer.weight);
  // Winograd's guard leaves whole numbers, and filters with zeros, to a direct
  // sum.
  const double unit = dtype == DType::kFloat32 && dice.one_in(2) ? 0x1p-10 : 1;
  if (unit != 1) {
    std::ranges::replace(w, 0, 1);
    for (std::vector<double>* values : {&x, &w}) {
      std::ranges::for_each(*values, [&](double& value) { value *= unit; });
    }
  }
  const std::vector<double> dy = dice.values(layer.output);
  std::vector<double> dx(x.size()), dw(w.size()), y(dy.size());
  const int64_t channels = layer.weight[1];
  for_each_pair(layer, [&](int64_t in, int64_t weight, int64_t out) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t c = 0; c < channels; ++c) {
      sum += x[in + c] * w[weight + c];
      dx[in + c] += dy[out] * w[weight + c];
      dw[weight + c] += dy[out] * x[in + c];
    }
    y[out] += sum;
  });
  const auto attributes = internal::Attributes::of(internal::ConvAttributes{
      .window = layer.window, .allow_winograd = !dice.one_in(4)});
  const auto spec = [&](Op op, const Shape& a, const Shape& b,
                        const Shape& result) {
    const auto operand = [&](const Shape& shape) {
      return OperandType{dtype, false, internal::channels_last(shape)};
    };
    return OpSpec{
        op, dtype, attributes, {operand(a), operand(b)}, {operand(result)}};
  };
  const auto& [window, input, weight, output] = layer;
  return {
      {spec(Op::kConv, input, weight, output), {x, w}, y, unit * unit},
      {spec(Op::kConvInputGrad, output, weight, input), {dy, w}, dx, unit},
      {spec(Op::kConvWeightGrad, output, input, weight), {dy, x}, dw, unit}};
}

}  // namespace

std::string Product::describe() const {
  const internal::Layout& a = spec.inputs[0].layout;
  const internal::Layout& b = spec.inputs[1].layout;
  const Window w = spec.attributes.as<internal::ConvAttributes>().window;
  return internal::concat(spec.dtype, " ", info(spec.op).name, " of ", a.shape,
                          " and ", b.shape, " to ",
                          spec.output().layout.shape) +
         (spec.op == Op::kMatmul
              ? internal::concat(", strides ", a.strides, " and ", b.strides)
              : internal::concat(", stride ", w.stride, ", padding ", w.padding,
                                 ", dilation ", w.dilation, ", groups ",
                                 w.groups));
}

void Product::write_input(int index, void* to) const {
  internal::visit_stored_dtype(spec.dtype, [&]<class T>(T /*zero*/) {
    std::ranges::transform(inputs[index], static_cast<T*>(to),
                           internal::convert<T, double>);
  });
}

double Product::error_of(const void* result) const {
  double off = 0;
  double norm = unit * unit;
  internal::visit_stored_dtype(spec.dtype, [&]<class T>(T /*zero*/) {
    using internal::convert;
    for (size_t i = 0; i < expected.size(); ++i) {
      const auto actual = convert<double>(static_cast<const T*>(result)[i]);
      const auto rounded = convert<double>(convert<T>(expected[i]));
      off += actual == rounded ? 0 : (actual - rounded) * (actual - rounded);
      norm += expected[i] * expected[i];
    }
  });
  return std::sqrt(off / norm);
}

std::vector<Product> random_products(uint64_t seed,
                                     std::optional<DType> dtype) {
  Dice dice(seed);
  const DType type = dtype.value_or(dice.dtype());
  return dice.one_in(5) ? std::vector{random_matmul(dice, type)}
                        : random_convolution(dice, type);
}

}  // namespace tandem::test
