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
    return kind == 0 ? dice.between(129, 330)
                     : dice.between(1, dice.among({3, 20, 140, 700, 3000}));
  };
  do {
    batch = dice.among({1, 1, 1, 2, 5});
    m = side();
    k = side();
    n = kind == 1 ? dice.between(1, 15) : side();
  } while (batch * m * k * n > 2 * kMaxMultiplications ||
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

ConvLayer random_layer(Dice& dice) {
  const int64_t kind = dice.between(0, 13);
  // A few are as large as a real network's.
  const int64_t scale = dice.one_in(40) ? 3 : 1;
  while (true) {
    const auto [w, batch, in, out, image] = random_sizes(dice, kind);
    const int64_t wider = dice.between(1, scale);
    ConvLayer layer{{batch, in * w.groups}, out * w.groups * wider, w};
    for (size_t axis : {0, 1}) {
      const int64_t reach = (w.kernel[axis] - 1) * w.dilation[axis] + 1;
      layer.input.push_back(
          std::max(image[axis] * scale, reach - 2 * w.padding[axis]));
    }
    if (numel(layer.output()) / layer.weight()[0] * numel(layer.weight()) <=
            kMaxMultiplications * scale * scale &&
        std::max({numel(layer.input), numel(layer.weight()),
                  numel(layer.output())}) <= kMaxElements * scale * scale) {
      return layer;
    }
  }
}

// Winograd's guard leaves whole numbers, and filters with zeros, to a direct
// sum. With a `unit` below 1 there are neither.
std::vector<Product> convolution_products(Dice& dice, const ConvLayer& layer,
                                          DType dtype, bool always_whole) {
  std::vector<double> x = dice.values(layer.input);
  std::vector<double> w = dice.values(layer.weight());
  const double unit = !always_whole && dice.one_in(2) ? 0x1p-10 : 1;
  if (unit != 1) {
    std::ranges::replace(w, 0, 1);
    for (std::vector<double>* values : {&x, &w}) {
      std::ranges::for_each(*values, [&](double& value) { value *= unit; });
    }
  }
  const std::vector<double> dy = dice.values(layer.output());
  const bool allow_winograd = !dice.one_in(4);
  const auto product = [&](Op op, const std::vector<double>& a,
                           const std::vector<double>& b, double its_unit) {
    const OpSpec spec = layer.spec(op, dtype, allow_winograd);
    return Product{spec, {a, b}, convolve_by_definition(spec, a, b), its_unit};
  };
  return {product(Op::kConv, x, w, unit * unit),
          product(Op::kConvInputGrad, dy, w, unit),
          product(Op::kConvWeightGrad, dy, x, unit)};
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
  internal::visit_stored_dtype(
      spec.inputs[index].dtype, [&]<class T>(T /*zero*/) {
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
      const auto actual =
          spec.output().dtype == DType::kFloat32
              ? static_cast<const float*>(result)[i]
              : convert<double>(static_cast<const T*>(result)[i]);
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
  return dice.one_in(5)
             ? std::vector{random_matmul(dice, type)}
             : convolution_products(dice, random_layer(dice), type,
                                    /*always_whole=*/type != DType::kFloat32);
}

std::vector<Product> products_of(const ConvLayer& layer, uint64_t seed,
                                 bool always_whole) {
  Dice dice(seed);
  return convolution_products(dice, layer, DType::kFloat32, always_whole);
}

Product with_float32_sides(Product bfloat16) {
  bfloat16.spec.inputs[1].dtype = DType::kFloat32;
  bfloat16.spec.outputs[0].dtype = DType::kFloat32;
  double error = 0x1p-10;
  for (double& value : bfloat16.inputs[1]) {
    value *= 1 + (error = -error);
  }
  return bfloat16;
}

ConvLayer random_layer(uint64_t seed) {
  Dice dice(seed);
  return random_layer(dice);
}

std::vector<ConvLayer> small_layers() {
  // Channels that fill whole blocks, so that sums are kept in the result.
  std::vector<ConvLayer> layers{{{9, 32, 10, 10}, 16, {4, 2, 1}},
                                {{1, 64, 12, 9}, 16, {3, 1, 1}}};
  std::mt19937 rng;
  const auto upto = [&](int64_t most) {
    return 1 + static_cast<int64_t>(rng() % most);
  };
  // For Winograd's: images of one tile and of many, with padding that may fill
  // a whole tile.
  for (unsigned seed = 0; seed < 36; ++seed) {
    rng.seed(seed);
    const auto size = [&](unsigned which, int64_t small) {
      return upto(seed / 2 % 3 == which ? 90 : small);
    };
    const int64_t stride = 1 + seed % 2;
    layers.push_back({{size(0, 3), size(1, 6), 3 + upto(14), 3 + upto(14)},
                      size(2, 6),
                      {stride + 2,
                       stride,
                       {upto(seed % 9 == 0 ? 16 : 3) - 1, upto(3) - 1}}});
  }
  // Any window. One of three sizes needs several chunks or panels.
  for (unsigned seed = 0; seed < 48; ++seed) {
    rng.seed(seed);
    const auto size = [&](unsigned which) {
      return upto(seed % 3 == which ? 150 : 20);
    };
    ConvLayer layer{{size(0), size(1)},
                    size(2),
                    {{upto(4), upto(4)},
                     {upto(3), upto(3)},
                     {upto(3) - 1, upto(3) - 1},
                     seed % 2 == 0 ? 1 : Size2d(upto(2), upto(2))}};
    for (size_t axis : {0, 1}) {
      layer.input.push_back((layer.window.kernel[axis] - 1) *
                                layer.window.dilation[axis] +
                            upto(4));
    }
    layers.push_back(layer);
  }
  return layers;
}

}  // namespace tandem::test
