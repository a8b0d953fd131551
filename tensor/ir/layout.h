// Arithmetic on shapes and strides. Strides count elements and are never
// negative. Shapes have passed check_shape().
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

// Whether the strides can be a view's: none is negative, nothing overflows, and
// elements coincide only through a stride of 0.
bool is_valid_view(const Layout& layout);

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
