#include "tensor/cpu/conv/winograd_tiles.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace tandem::internal::cpu {
namespace {

constexpr std::array<double, WinogradAxis::kMaxPoints - 1> kPlaces{
    0, 1, -1, 2, -0.5, 0.5, -2};

// The coefficients of the product of (x - kPlaces[q]) over all q < count except
// `skipped`.
std::vector<double> vanishing_polynomial(int64_t count, int64_t skipped) {
  std::vector<double> product{1};
  for (int64_t q = 0; q < count; ++q) {
    if (q != skipped) {
      product.insert(product.begin(), 0);
      for (size_t i = 0; i + 1 < product.size(); ++i) {
        product[i] -= kPlaces[q] * product[i + 1];
      }
    }
  }
  return product;
}

}  // namespace

WinogradAxis::WinogradAxis(int64_t size, int64_t taps)
    : taps(taps),
      tiles(divide_up(size, kMaxPoints - taps + 1)),
      outputs(divide_up(size, tiles)),
      points(outputs + taps - 1) {
  const int64_t finite = points - 1;
  for (int64_t p = 0; p < points; ++p) {
    const int64_t row = p * kMaxPoints;
    const std::vector<double> polynomial = vanishing_polynomial(finite, p);
    std::ranges::copy(polynomial, b_.begin() + row);
    if (p == finite) {
      a_[row + outputs - 1] = g_[row + taps - 1] = 1;
      continue;
    }
    double value = 0;
    for (size_t i = 0; i < polynomial.size(); ++i) {
      value += polynomial[i] * std::pow(kPlaces[p], i);
    }
    for (int64_t i = 0; i < kMaxPoints; ++i) {
      a_[row + i] = std::pow(kPlaces[p], i);
      g_[row + i] = std::pow(kPlaces[p], i) / value;
    }
  }
}

Tiles::Tiles(Side side, const Sliding& s, const WinogradAxis& rows,
             const WinogradAxis& columns)
    : side_(side),
      rows_(rows),
      columns_(columns),
      size_(side == kInput ? s.size : s.out_size),
      padding_(side == kInput ? s.window.padding : 0),
      stride_(side == kInput ? s.window.stride.height : 1),
      channels_(side == kInput ? s.channels : s.out_channels),
      line_(span(columns) * width()) {}

Tiles::Part Tiles::part_of(int64_t tile, int64_t phase) const {
  const int64_t image = tile / columns_.tiles / rows_.tiles;
  const int64_t top =
      tile / columns_.tiles % rows_.tiles * rows_.outputs * stride_ + phase -
      padding_.height;
  const int64_t left =
      tile % columns_.tiles * columns_.outputs * stride_ - padding_.width;
  const int64_t first_row = divide_up(std::max<int64_t>(-top, 0), stride_);
  const int64_t end_row =
      std::min(span(rows_), divide_up(size_.height - top, stride_));
  const int64_t first = std::max<int64_t>(left, 0);
  const int64_t end = std::min(left + span(columns_) * stride_, size_.width);
  if (end_row <= first_row || end <= first) {
    return {};
  }
  return {((image * size_.height + top + first_row * stride_) * size_.width +
           first) *
              channels_,
          first_row, end_row - first_row, (first - left) * channels_,
          (end - first) * channels_};
}

void Tiles::to_points(const float* images, int64_t tile, int64_t phase,
                      float* points, int64_t plane, float* scratch) const {
  const Part part = part_of(tile, phase);
  mix({matrix(rows_).from(0, part.first_row), rows_.points, part.rows,
       part.values, images + part.offset, stride_ * size_.width * channels_,
       scratch + part.first_value, line_});
  for (int64_t i = 0; i < rows_.points; ++i) {
    float* line = scratch + i * line_;
    std::fill(line, line + part.first_value, 0.0F);
    std::fill(line + part.first_value + part.values, line + line_, 0.0F);
    mix({matrix(columns_), columns_.points, span(columns_), width(), line,
         width(), points + i * columns_.points * plane, plane});
  }
}

void Tiles::from_points(const float* points, int64_t plane, int64_t tile,
                        int64_t phase, float* images, float* scratch) const {
  const Part part = part_of(tile, phase);
  for (int64_t i = 0; i < rows_.points; ++i) {
    mix({matrix(columns_).transposed(), span(columns_), columns_.points,
         width(), points + i * columns_.points * plane, plane,
         scratch + i * line_, width()});
  }
  mix({matrix(rows_).transposed().from(part.first_row, 0), part.rows,
       rows_.points, part.values, scratch + part.first_value, line_,
       images + part.offset, stride_ * size_.width * channels_,
       /*accumulate=*/overlap()});
}

}  // namespace tandem::internal::cpu
