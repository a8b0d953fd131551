// Arithmetic on shapes and strides. Strides count elements and are never
// negative. `op` names the caller in error messages.
#pragma once

#include <cstdint>
#include <optional>

#include "tensor/shape.h"

namespace tandem::internal {

struct Layout {
  Shape shape;
  Shape strides;

  bool operator==(const Layout&) const = default;
};

inline int64_t numel(const Shape& shape) {
  int64_t count = 1;
  for (int64_t size : shape) {
    count *= size;
  }
  return count;
}

inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

inline int64_t padded_to(int64_t size, int64_t unit) {
  return divide_up(size, unit) * unit;
}

// Throws if a size is negative, or if the sizes together could overflow a count
// of bytes. Everything else here assumes shapes that pass.
void check_shape(const char* op, const Shape& shape);

// Returns `dim` counted from the front. A 0-d shape accepts 0 and -1.
size_t wrap_dim(const char* op, int64_t dim, const Shape& shape);

// The shape that both broadcast to, by NumPy's rule.
Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);

// Repeats the elements by giving new and stretched dimensions a stride of 0.
Layout broadcast(const Layout& layout, const Shape& shape);

// Dimension numbers from the largest stride to the smallest.
Shape memory_order(const Layout& layout);

// Layouts with no gap and no repeated element.
Layout dense(const Shape& shape, const Shape& order);
Layout row_major(const Shape& shape);
Layout channels_last(const Shape& shape);  // NCHW sizes, NHWC in memory.
Layout dense_like(const Layout& layout);

// Whether they place every element alike. The stride of a dimension of size 1
// does not matter.
bool equivalent(const Layout& a, const Layout& b);

bool repeats_elements(const Layout& layout);

// How many different elements it reaches. A view never overlaps itself except
// through a stride of 0.
int64_t distinct(const Layout& layout);

// The distance from the first element to just past the last.
int64_t extent(const Layout& layout);

// The same sequence of offsets in as few dimensions as possible.
Layout coalesce(const Layout& layout);

// The same elements, in row-major order, under another shape, if strides can
// express that.
std::optional<Layout> reshape(const Layout& layout, const Shape& shape);

}  // namespace tandem::internal
