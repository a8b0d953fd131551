// Transforms tiles of images to the Winograd domain, and back.
//
// A stride of 2 splits an image and a filter into phases, each a convolution of
// stride 1 with half the taps. Pixels of the two column phases are neighbours
// in memory, so they are treated as one pixel of twice the channels. Row phases
// run one after the other.
#pragma once

#include <array>
#include <cstdint>

#include "tensor/cpu/conv/vector_loops.h"
#include "tensor/cpu/sliding.h"

namespace tandem::internal::cpu {

// Winograd's minimal filtering, along one axis. It gets `outputs` results of a
// filter of `taps` from as many products as it has inputs:
//
//   y = A' ((G w) * (B x))
//
// G w and A y evaluate polynomials at `points` places, one of them infinity,
// and B interpolates (Lavin and Gray, 2016).
struct WinogradAxis {
  // With more points, float32 would lose too much precision.
  static constexpr int64_t kMaxPoints = kMaxMixed;

  // Chooses the tiling of `size` results that needs the fewest products.
  WinogradAxis(int64_t size, int64_t taps);

  // The matrices A, B and G, each with a row for each point.
  StridedMatrix a() const { return {a_.data(), kMaxPoints, 1}; }
  StridedMatrix b() const { return {b_.data(), kMaxPoints, 1}; }
  StridedMatrix g() const { return {g_.data(), kMaxPoints, 1}; }

  int64_t taps;
  int64_t tiles;
  int64_t outputs;  // Of one tile.
  int64_t points;

 private:
  std::array<float, kMaxPoints * kMaxPoints> a_{}, b_{}, g_{};
};

// The tiles of the input or of the output. Transformed, a run of tiles is a
// matrix [tiles, width] for each point, and those are `plane` apart.
class Tiles {
 public:
  enum Side { kInput, kOutput };

  Tiles(Side side, const Sliding& s, const WinogradAxis& rows,
        const WinogradAxis& columns);

  int64_t width() const { return stride_ * channels_; }
  int64_t scratch_size() const { return rows_.points * line_; }

  // Tiles are numbered through the batch. `phase` is 0 for the output.
  void to_points(const float* images, int64_t tile, int64_t phase,
                 float* points, int64_t plane, float* scratch) const;

  // The transpose of `to_points`. Overlapping input tiles add to the images.
  void from_points(const float* points, int64_t plane, int64_t tile,
                   int64_t phase, float* images, float* scratch) const;

  bool overlap() const {
    return side_ == kInput && rows_.tiles * columns_.tiles > 1;
  }

 private:
  // The part of a tile that is inside its image.
  struct Part {
    int64_t offset;               // Of its first element, in the images.
    int64_t first_row, rows;      // In the tile.
    int64_t first_value, values;  // In a line of the tile.
  };

  Part part_of(int64_t tile, int64_t phase) const;
  StridedMatrix matrix(const WinogradAxis& axis) const {
    return side_ == kInput ? axis.b() : axis.a();
  }
  int64_t span(const WinogradAxis& axis) const {
    return side_ == kInput ? axis.points : axis.outputs;
  }

  Side side_;
  WinogradAxis rows_, columns_;
  Size2d size_, padding_;
  int64_t stride_, channels_;
  int64_t line_;  // Values in a row of a tile.
};

}  // namespace tandem::internal::cpu
