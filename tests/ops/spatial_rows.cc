// The rows for windows over sequences and volumes, for windows that hang over
// an edge, and for warping.
#include <algorithm>
#include <cmath>

#include "tests/ops/reference.h"
#include "tests/ops/reference_layers.h"
#include "tests/ops/rows.h"

namespace tandem::test::spatial_rows {
namespace {

using enum nn::GridPadding;
using enum nn::InterpolateMode;
using nn::kSamePadding;
using ref::Line;

Cases picture() { return one({{2, 2, 4, 6}}); }
Cases sequence() { return one({{2, 3, 8}}); }
Cases warp() { return many({{{2, 2, 3, 4}, {2, 3, 2, 2}}}); }

// Between [N, C, L] and [N, C, 1, L].
Values as_row(const Values& x) {
  return ref::reshape(x, {x.shape[0], x.shape[1], 1, x.shape[2]});
}
Values as_sequence(const Values& x) {
  return ref::reshape(x, {x.shape[0], x.shape[1], x.shape[3]});
}

// Adds {left, right, top, bottom} of `value`.
Values framed(const Values& x, const Shape& amounts, double value = 0) {
  return ref::pad(x, amounts, nn::PadMode::kConstant, value);
}

// `counted` has ones where an element counts, and has the shape of `x`.
Values average_of(const Values& x, const Values& counted, Size2d kernel,
                  Size2d stride) {
  return ref::each({ref::avg_pool(x, kernel, stride, 0, true),
                    ref::avg_pool(counted, kernel, stride, 0, true)},
                   FORMULA(a / b));
}
Values all_ones(const Shape& shape) {
  return generate(shape, [](const Index&) { return 1; });
}

// Of [N, C, D, H, W]. Along each of the three, `before` zeros come first.
Values conv3d(const Values& x, const Values& weight, const Shape& result,
              const Shape& stride, const Shape& before, const Shape& dilation) {
  const int64_t group_size = result[1] / (x.shape[1] / weight.shape[1]);
  return generate(result, [&](const Index& i) {
    double sum = 0;
    for_each_index(
        {weight.shape.begin() + 1, weight.shape.end()}, [&](const Index& k) {
          Index at{i[0], i[1] / group_size * weight.shape[1] + k[0]};
          for (size_t d = 0; d < 3; ++d) {
            at.push_back(i[2 + d] * stride[d] + k[1 + d] * dilation[d] -
                         before[d]);
            if (at.back() < 0 || at.back() >= x.shape[2 + d]) {
              return;
            }
          }
          sum += x.at(at) * weight.at({i[1], k[0], k[1], k[2], k[3]});
        });
    return sum;
  });
}

double cubic(double distance) {
  const double d = std::abs(distance);
  return d < 1   ? 1.25 * d * d * d - 2.25 * d * d + 1
         : d < 2 ? -0.75 * (d - 1) * (d - 2) * (d - 2)
                 : 0;
}

// `source` is as for ref::bilinear. The edges repeat for two more pixels.
Values bicubic(const Values& x, Size2d size,
               double (*source)(size_t axis, double index)) {
  const Values wide = ref::pad(x, {2, 2, 2, 2}, nn::PadMode::kReplicate);
  return generate(
      {x.shape[0], x.shape[1], size.height, size.width}, [&](const Index& i) {
        double sum = 0;
        for_each_index({wide.shape[2], wide.shape[3]}, [&](const Index& at) {
          sum += wide.at({i[0], i[1], at[0], at[1]}) *
                 cubic(source(0, i[2]) + 2 - at[0]) *
                 cubic(source(1, i[3]) + 2 - at[1]);
        });
        return sum;
      });
}

// From [-1, 1] to pixels.
double pixel_of(double point, int64_t size,
                const nn::GridSampleOptions& options) {
  while (options.padding_mode == kReflection && std::abs(point) > 1) {
    point = std::copysign(2, point) - point;
  }
  const double pixel = options.align_corners ? (point + 1) / 2 * (size - 1)
                                             : ((point + 1) * size - 1) / 2;
  return options.padding_mode == kZeros ? pixel
                                        : std::clamp(pixel, 0.0, size - 1.0);
}

// Each pixel counts by a tent or a box around the point.
Values sampled(const Values& x, const Values& grid,
               const nn::GridSampleOptions& options) {
  return generate(
      {x.shape[0], x.shape[1], grid.shape[1], grid.shape[2]},
      [&](const Index& i) {
        double sum = 0;
        for_each_index({x.shape[2], x.shape[3]}, [&](const Index& at) {
          double weight = 1;
          for (const int64_t axis : {0, 1}) {
            const double point = grid.at({i[0], i[2], i[3], 1 - axis});
            const double gap = std::abs(
                pixel_of(point, x.shape[2 + axis], options) - at[axis]);
            weight *=
                options.mode == kNearest ? gap < 0.5 : std::max(1 - gap, 0.0);
          }
          sum += weight * x.at({i[0], i[1], at[0], at[1]});
        });
        return sum;
      });
}

// For images of 3 by 4. `reach` is how far out their outer centres lie.
Values affine_points(const Values& theta, double reach_x, double reach_y) {
  return generate({theta.shape[0], 3, 4, 2}, [&](const Index& i) {
    const Line point{reach_x * (i[2] / 1.5 - 1), reach_y * (i[1] - 1), 1};
    return sum_below(
        3, [&](int64_t k) { return theta.at({i[0], i[3], k}) * point[k]; });
  });
}

#define SAMPLED(...) \
  OP(nn::grid_sample(a, b, {__VA_ARGS__})), TRUTH(sampled(a, b, {__VA_ARGS__}))

}  // namespace

std::vector<Sample> all() {
  // clang-format off
  return {
    // Convolutions.
    {"F.conv1d(a, b, c, 2, 3, 2, 2)", many({{{2, 4, 7}, {6, 2, 3}, {6}}}), OP(nn::conv1d(a, b, c, {2, 3, 2, 2})),
     TRUTH(ref::add_bias(as_sequence(ref::conv(as_row(a), as_row(b), {.stride = {1, 2}, .padding = {0, 3}, .dilation = {1, 2}, .groups = 2})), c))},
    {"F.conv1d(a[0], b, padding='same')[None]", many({{{1, 2, 6}, {3, 2, 4}}}), OP(nn::conv1d(a[0], b, {}, {.padding = kSamePadding}).unsqueeze(0)),
     TRUTH(as_sequence(ref::conv(framed(as_row(a), {1, 2, 0, 0}), as_row(b), {})))},
    {"F.conv_transpose1d(a, b, c, 3, 1, 2)", many({{{2, 3, 4}, {3, 2, 4}, {2}}}), OP(nn::conv_transpose1d(a, b, c, {3, 1, 2})),
     TRUTH(ref::add_bias(as_sequence(ref::conv_transpose(as_row(a), as_row(b), {.stride = {1, 3}, .padding = {0, 1}, .output_padding = {0, 2}})), c))},
    {"F.conv2d(a, b, padding='same', dilation=(3, 2))", many({{{2, 2, 4, 5}, {3, 2, 2, 3}}}),
     OP(nn::conv2d(a, b, {}, {.padding = kSamePadding, .dilation = {3, 2}})), TRUTH(ref::conv(framed(a, {2, 2, 1, 2}), b, {.dilation = {3, 2}}))},
    {"F.conv3d(a, b, c, (2, 1, 2), (1, 0, 1), (2, 1, 1), 2)", many({{{2, 4, 4, 3, 4}, {4, 2, 2, 2, 3}, {4}}}),
     OP(nn::conv3d(a, b, c, {{2, 1, 2}, {1, 0, 1}, {2, 1, 1}, 2})),
     TRUTH(ref::add_bias(conv3d(a, b, {2, 4, 2, 2, 2}, {2, 1, 2}, {1, 0, 1}, {2, 1, 1}), c))},
    {"F.conv3d(a[0], b, padding='same')[None]", many({{{1, 2, 3, 2, 3}, {2, 2, 2, 3, 2}}}), OP(nn::conv3d(a[0], b, {}, {.padding = kSamePadding}).unsqueeze(0)),
     TRUTH(conv3d(a, b, a.shape, {1, 1, 1}, {0, 1, 0}, {1, 1, 1}))},
    {"F.unfold(a, (2, 3), (2, 1), (1, 0), (1, 2))", picture(), OP(nn::unfold(a, {2, 3}, {{2, 1}, {1, 0}, {1, 2}})),
     ELEMENTS(DIMS(2, 12, 8), framed(a, {0, 0, 1, 1}).at({i[0], i[1] / 6, i[2] / 2 + i[1] / 3 % 2 * 2, i[2] % 2 * 2 + i[1] % 3}))},

    // Pooling. A window that would start in the padding is left out.
    {"F.max_pool1d(a, 3, 2, 1)", sequence() + one({{2, 3, 8}}, Draw::kTied), OP(nn::max_pool1d(a, 3, {2, 1})),
     TRUTH(as_sequence(ref::max_pool(as_row(a), {1, 3}, {1, 2}, {0, 1})))},
    {"F.avg_pool1d(a, 4, 2, 2)", sequence(), OP(nn::avg_pool1d(a, 4, {2, 2})),
     TRUTH(as_sequence(ref::avg_pool(as_row(a), {1, 4}, {1, 2}, {0, 2}, true)))},
    {"F.avg_pool1d(a, 3, 2, 1, True, False)", sequence(), OP(nn::avg_pool1d(a, 3, {2, 1, true, false})),
     TRUTH(as_sequence(average_of(framed(as_row(a), {1, 2, 0, 0}), framed(all_ones({1, 1, 1, 8}), {1, 2, 0, 0}), {1, 3}, {1, 2})))},
    {"F.max_pool2d(a, 3, (2, 4), 1, ceil_mode=True)", one({{2, 2, 4, 7}}), OP(nn::max_pool2d(a, 3, {Size2d(2, 4), 1, true})),
     TRUTH(ref::max_pool(framed(a, {1, 0, 1, 2}, -INFINITY), 3, {2, 4}, 0))},
    {"F.avg_pool2d(a, 3, 2, 1, True)", picture(), OP(nn::avg_pool2d(a, 3, {.stride = 2, .padding = 1, .ceil_mode = true})),
     TRUTH(average_of(framed(a, {1, 2, 1, 2}), framed(all_ones({1, 1, 6, 8}), {0, 1, 0, 1}), 3, 2))},

    // Resizing and warping.
    {"F.interpolate(a, (7, 4), mode='bicubic')", picture(), OP(nn::interpolate(a, {.size = Size2d(7, 4), .mode = kBicubic})),
     TRUTH(bicubic(a, {7, 4}, [](size_t axis, double i) { return (i + 0.5) * (axis == 0 ? 4. / 7 : 1.5) - 0.5; }))},
    {"F.interpolate(a, scale_factor=1.2, mode='bicubic')", picture(), OP(nn::interpolate(a, {.scale_factor = 1.2, .mode = kBicubic})),
     TRUTH(bicubic(a, {4, 7}, [](size_t, double i) { return (i + 0.5) / 1.2 - 0.5; }))},
    {"F.interpolate(a, 5, mode='bicubic', align_corners=True)", picture(), OP(nn::interpolate(a, {.size = 5, .mode = kBicubic, .align_corners = true})),
     TRUTH(bicubic(a, 5, [](size_t axis, double i) { return i * (axis == 0 ? 3 : 5) / 4; }))},
    {"F.grid_sample(a, b * 0.5, align_corners=False)", warp(), OP(nn::grid_sample(a, b * 0.5)), TRUTH(sampled(a, ref::each({b}, FORMULA(a / 2)), {}))},
    {"F.grid_sample(a, b, 'bilinear', 'border', True)", warp(), SAMPLED(kBilinear, kBorder, true)},
    {"F.grid_sample(a, b, 'bilinear', 'reflection', False)", warp(), SAMPLED(kBilinear, kReflection, false)},
    {"F.grid_sample(a, b, 'nearest', 'reflection', True)", warp(), SAMPLED(kNearest, kReflection, true)},
    {"F.affine_grid(a, (2, 1, 3, 4), False)", one({{2, 2, 3}}), OP(nn::affine_grid(a, {2, 1, 3, 4})), TRUTH(affine_points(a, 0.75, 2. / 3))},
    {"F.affine_grid(a, (2, 1, 3, 4), True)", one({{2, 2, 3}}), OP(nn::affine_grid(a, {2, 1, 3, 4}, {true})), TRUTH(affine_points(a, 1, 1))},
  };
  // clang-format on
}

}  // namespace tandem::test::spatial_rows
