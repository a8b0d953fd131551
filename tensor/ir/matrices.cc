#include "tensor/ir/matrices.h"

#include <climits>

namespace tandem::internal {
namespace {

// Whether it is dense along `inner`, with the lines along `outer` apart. cuBLAS
// takes their distance as an int.
bool has_dense_lines(const Layout& layout, size_t outer, size_t inner) {
  const int64_t length = layout.shape[inner];
  const int64_t distance = layout.strides[outer];
  return (length == 1 || layout.strides[inner] == 1) &&
         (layout.shape[outer] == 1 || distance == length ||
          (distance > length && distance <= INT_MAX));
}

}  // namespace

bool Matrices::fits(const Layout& layout) {
  return has_dense_lines(layout, 1, 2) || has_dense_lines(layout, 2, 1);
}

Matrices::Matrices(const Layout& layout)
    : transposed(!has_dense_lines(layout, 1, 2)),
      spacing(layout.shape[0] == 1 ? 0 : layout.strides[0]) {
  const size_t outer = transposed ? 2 : 1;
  leading = layout.shape[outer] == 1 ? layout.shape[3 - outer]
                                     : layout.strides[outer];
}

}  // namespace tandem::internal
