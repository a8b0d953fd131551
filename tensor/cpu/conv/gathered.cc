// A convolution and its gradients as gathered products (implicit GEMM):
//
//                    Rows              Depth                  Columns
//   Convolution      Output pixels     Taps, channels         Output channels
//   Input gradient   Input pixels      Taps, output channels  Channels
//   Weight gradient  Output channels   Output pixels          Taps, channels
//
// No product with the padding is formed. That saves a quarter of the work on
// images of 4x4, and three quarters in the input gradient of a stride of 2.
#include "tensor/cpu/matmul/gathered.h"

#include <algorithm>
#include <vector>

#include "tensor/cpu/conv/conv.h"

namespace tandem::internal::cpu {
namespace {

// Evenly spaced rows, or columns, of the result whose sums have the same taps.
struct AxisClass {
  struct Tap {
    int64_t number;  // In the order in which the weights are packed.
    int64_t source;  // The row or column that the first of the class reads.
  };

  int64_t first, count;
  std::vector<Tap> taps;
};

// The input gradient packs the taps last to first, so that their sources rise.
std::vector<AxisClass::Tap> taps_at(const Sliding& s, bool forward, size_t axis,
                                    int64_t index) {
  const int64_t kernel = s.window.kernel[axis], stride = s.window.stride[axis];
  std::vector<AxisClass::Tap> taps;
  for (int64_t number = 0; number < kernel; ++number) {
    const int64_t source = forward
                               ? s.source(axis, index, number)
                               : index - s.source(axis, 0, kernel - 1 - number);
    if (forward ? source >= 0 && source < s.size[axis]
                : source >= 0 && source % stride == 0 &&
                      source / stride < s.out_size[axis]) {
      taps.push_back({number, forward ? source : source / stride});
    }
  }
  return taps;
}

std::vector<AxisClass> classes_along(const Sliding& s, bool forward,
                                     size_t axis) {
  const int64_t size = (forward ? s.out_size : s.size)[axis];
  const int64_t period = forward ? 1 : s.window.stride[axis];
  constexpr auto kNumber = &AxisClass::Tap::number;
  std::vector<AxisClass> classes;
  for (int64_t phase = 0; phase < std::min(period, size); ++phase) {
    for (int64_t index = phase; index < size; index += period) {
      auto taps = taps_at(s, forward, axis, index);
      if (index > phase &&
          std::ranges::equal(taps, classes.back().taps, {}, kNumber, kNumber)) {
        ++classes.back().count;
      } else {
        classes.push_back({index, 1, std::move(taps)});
      }
    }
  }
  return classes;
}

// Channels-last images.
struct Images {
  // Every `step`th pixel of a rectangle, in all the images.
  OffsetGrid pixels(Size2d first, Size2d count, Size2d step) const {
    return {{batch, count.height, count.width},
            {offset({size.height, 0}), offset({step.height, 0}),
             offset({0, step.width})},
            offset(first)};
  }
  int64_t offset(Size2d pixel) const {
    return (pixel.height * size.width + pixel.width) * channels;
  }

  int64_t batch;
  Size2d size;
  int64_t channels;
};

Images inputs_of(const Sliding& s) { return {s.batch, s.size, s.channels}; }
Images outputs_of(const Sliding& s) {
  return {s.batch, s.out_size, s.out_channels};
}

void append(std::vector<RowClass::Run>& runs, RowClass::Run run) {
  if (!runs.empty() && runs.back().left + runs.back().depth == run.left &&
      runs.back().first + runs.back().depth == run.first) {
    runs.back().depth += run.depth;
  } else {
    runs.push_back(run);
  }
}

GatheredProducts product_of_pixels(const Sliding& s, bool forward) {
  const Window& w = s.window;
  const int64_t in = s.channels / w.groups, out = s.out_channels / w.groups;
  const int64_t summed = forward ? in : out, filter = s.taps() * in;
  const Images from = forward ? inputs_of(s) : outputs_of(s);
  const Images to = forward ? outputs_of(s) : inputs_of(s);
  GatheredProduct product{
      forward ? out : in, s.taps() * summed,
      forward ? Factor{OffsetGrid::line(out, filter)}
              : Factor{{{1, s.taps(), out}, {0, -in, filter}, filter - in},
                       /*is_by_depth=*/true}};
  const std::vector<AxisClass> columns = classes_along(s, forward, 1);
  for (const AxisClass& down : classes_along(s, forward, 0)) {
    for (const AxisClass& across : columns) {
      const Size2d count{down.count, across.count};
      RowClass& rows = product.classes.emplace_back(
          Factor{from.pixels(0, count, forward ? w.stride : 1)},
          to.pixels({down.first, across.first}, count, forward ? 1 : w.stride));
      for (const auto [i, y] : down.taps) {
        for (const auto [j, x] : across.taps) {
          append(rows.runs, {from.offset({y, x}),
                             (i * w.kernel.width + j) * summed, summed});
        }
      }
    }
  }
  return {{std::move(product)},
          w.groups,
          {summed, out * filter, forward ? out : in}};
}

// The output rows or columns for which a tap is inside the image.
Range outputs_seen(const Sliding& s, size_t axis, int64_t tap) {
  const int64_t stride = s.window.stride[axis], start = s.source(axis, 0, tap);
  const auto outputs_before = [&](int64_t line) {
    return std::min(divide_up(std::max<int64_t>(line - start, 0), stride),
                    s.out_size[axis]);
  };
  return {outputs_before(0), outputs_before(s.size[axis]) - outputs_before(0)};
}

// Whether a row of taps is better one product than one for each tap. It then
// multiplies with the padding at the sides, but packs the gradient only once,
// which costs about as much as kPacking more columns.
bool joins_taps(const Sliding& s) {
  constexpr int64_t kPacking = 24;
  const Window& w = s.window;
  int64_t apart = 0;
  for (int64_t j = 0; j < w.kernel.width; ++j) {
    apart += outputs_seen(s, 1, j).size * (s.channels + kPacking);
  }
  return w.groups == 1 && w.dilation.width == 1 &&
         s.out_size.width * (w.kernel.width * s.channels + kPacking) < apart;
}

// For each output column, the part of its row of taps that is inside the image.
std::vector<Range> parts_inside(const Sliding& s) {
  std::vector<Range> parts;
  for (int64_t x = 0; s.window.padding.width > 0 && x < s.out_size.width; ++x) {
    parts.push_back(
        {-s.source(1, x, 0) * s.channels, s.size.width * s.channels});
  }
  return parts;
}

GatheredProducts products_of_taps(const Sliding& s) {
  const Window& w = s.window;
  const int64_t in = s.channels / w.groups, out = s.out_channels / w.groups;
  const int64_t filter = s.taps() * in;
  const bool joins = joins_taps(s);
  const int64_t taps = joins ? w.kernel.width : 1;
  GatheredProducts all{{}, w.groups, {out, in, out * filter}};
  for (int64_t i = 0; i < w.kernel.height; ++i) {
    const Range down = outputs_seen(s, 0, i);
    for (int64_t j = 0; j < w.kernel.width; j += taps) {
      const Range across =
          joins ? Range{0, s.out_size.width} : outputs_seen(s, 1, j);
      const Size2d count{down.size, across.size};
      const OffsetGrid gradient =
          outputs_of(s).pixels({down.first, across.first}, count, 1);
      const Factor image{
          inputs_of(s).pixels(
              {s.source(0, down.first, i), s.source(1, across.first, j)}, count,
              w.stride),
          /*is_by_depth=*/true, joins ? parts_inside(s) : std::vector<Range>()};
      const RowClass rows{
          {gradient, /*is_by_depth=*/true},
          OffsetGrid::line(out, filter, (i * w.kernel.width + j) * in),
          {{0, 0, gradient.size()}}};
      all.products.push_back({taps * in, gradient.size(), image, {rows}});
    }
  }
  return all;
}

}  // namespace

bool fits_gathered(const ConvProblem& problem) {
  const Sliding& s = problem.sliding;
  const Window& w = s.window;
  const bool forward = problem.op == Op::kConv;
  const bool has_whole_rows =
      forward && w.groups == 1 && w.padding.width == 0 && w.dilation.width == 1;
  const int64_t run = (forward ? s.channels : s.out_channels) / w.groups *
                      (has_whole_rows ? w.kernel.width : 1);
  return problem.dtype != DType::kBFloat16 ||
         problem.op == Op::kConvWeightGrad || run % 2 == 0;
}

// Its multiply-adds.
double gathered_cost(const Sliding& s) {
  const int64_t group_channels = s.channels / s.window.groups;
  auto cost = static_cast<double>(s.batch * s.out_channels * group_channels);
  for (const size_t axis : {0, 1}) {
    int64_t terms = 0;
    for (int64_t tap = 0; tap < s.window.kernel[axis]; ++tap) {
      terms += outputs_seen(s, axis, tap).size;
    }
    cost *= static_cast<double>(terms);
  }
  return cost;
}

std::unique_ptr<Executable> prepare_gathered_conv(const ConvProblem& problem) {
  return prepare_gathered(
      problem.types,
      problem.op == Op::kConvWeightGrad
          ? products_of_taps(problem.sliding)
          : product_of_pixels(problem.sliding, problem.op == Op::kConv));
}

}  // namespace tandem::internal::cpu
