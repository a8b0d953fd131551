// Takes tiles of images to Winograd's points, and back.
//
// A stride of 2 splits an image and a filter into phases, each a convolution of
// stride 1 with half the taps. Pixels of the two column phases are neighbours
// in memory, so they pass as one pixel of twice the channels. Row phases take
// turns.
#pragma once

#include <cstdint>

#include "tensor/cpu/conv/winograd_matrices.h"
#include "tensor/cpu/sliding.h"

namespace tandem::internal::cpu {

// One side of the convolution. At the points, a run of tiles is a matrix
// [tiles, width] for each point, and those are `plane` apart.
class Tiles {
 public:
  enum Side { kInput, kOutput };

  Tiles(Side side, const Sliding& s, const Winograd& rows,
        const Winograd& columns);

  int64_t width() const { return stride_ * channels_; }
  int64_t scratch_size() const { return rows_.points * line_; }

  // Tiles are numbered through the batch. `phase` is 0 for the output.
  void to_points(const float* images, int64_t tile, int64_t phase,
                 float* points, int64_t plane, float* scratch) const;

  // The transpose of that. Input tiles overlap, so those add to the images.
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
  StridedMatrix matrix(const Winograd& axis) const {
    return side_ == kInput ? axis.b() : axis.a();
  }
  int64_t span(const Winograd& axis) const {
    return side_ == kInput ? axis.points : axis.outputs;
  }

  Side side_;
  Winograd rows_, columns_;
  Size2d size_, padding_;
  int64_t stride_, channels_;
  int64_t line_;  // Values in a row of a tile.
};

}  // namespace tandem::internal::cpu
