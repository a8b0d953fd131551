#include <vector>

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "nn/io/weights/stored_array.h"
#include "tensor/fail.h"
#include "tensor/ir/layout.h"

namespace tandem::internal {
namespace {

void require(bool condition) {
  if (!condition) {
    fail("its indices, its values and its shape do not fit together");
  }
}

// Scatter-adds row i of `values` into row cell_of[i] of a zero matrix.
Tensor spread(const Tensor& values, const std::vector<int64_t>& cell_of,
              int64_t cells, int64_t cell_size) {
  require(values.numel() == std::ssize(cell_of) * cell_size);
  const Tensor rows = values.reshape({std::ssize(cell_of), cell_size});
  return rows.new_zeros({cells, cell_size})
      .index_add_(0, tensor(cell_of), rows);
}

}  // namespace

Tensor dense_from_coordinates(const Tensor& indices, const Tensor& values,
                              const Shape& shape) {
  require(indices.dim() == 2 && indices.size(0) <= std::ssize(shape) &&
          indices.size(1) <= values.numel());
  const auto [dimensions, count] = indices.sizes<2>();
  const std::vector<int64_t> index = indices.to_vector<int64_t>();
  std::vector<int64_t> cell_of(count);
  int64_t cells = 1;
  for (int64_t d = 0; d < dimensions; ++d) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t place = index[d * count + i];
      require(place >= 0 && place < shape[d]);
      cell_of[i] = cell_of[i] * shape[d] + place;
    }
    cells *= shape[d];
  }
  return spread(values, cell_of, cells, numel(shape) / cells).reshape(shape);
}

Tensor dense_from_compressed(const Tensor& starts, const Tensor& places,
                             const Tensor& values, const Shape& shape,
                             bool by_columns, bool has_blocks) {
  const int64_t first = starts.dim() - 1;  // The dimension of the rows.
  require(first >= 0 && places.dim() == starts.dim() &&
          first + 2 <= std::ssize(shape) &&
          values.dim() == std::ssize(shape) + (has_blocks ? 1 : -1));
  const int64_t height = has_blocks ? values.size(first + 1) : 1;
  const int64_t width = has_blocks ? values.size(first + 2) : 1;
  require(height > 0 && shape[first] % height == 0 && width > 0 &&
          shape[first + 1] % width == 0);
  const int64_t rows = shape[first] / height;
  const int64_t columns = shape[first + 1] / width;
  const int64_t lines = by_columns ? columns : rows, count = places.size(-1);
  int64_t batch = 1;
  for (int64_t d = 0; d < first; ++d) {
    batch *= shape[d];
  }
  require(starts.numel() == batch * (lines + 1) &&
          places.numel() == batch * count);

  const std::vector<int64_t> all_starts = starts.to_vector<int64_t>();
  std::vector<int64_t> cell_of = places.to_vector<int64_t>();
  for (int64_t b = 0; b < batch; ++b) {
    const int64_t* start = &all_starts[b * (lines + 1)];
    require(start[0] == 0 && start[lines] == count &&
            std::is_sorted(start, start + lines + 1));
    for (int64_t line = 0; line < lines; ++line) {
      for (int64_t i = start[line]; i < start[line + 1]; ++i) {
        int64_t& cell = cell_of[b * count + i];
        require(cell >= 0 && cell < (by_columns ? rows : columns));
        cell = by_columns ? (b * rows + cell) * columns + line
                          : (b * rows + line) * columns + cell;
      }
    }
  }
  const int64_t cells = batch * rows * columns;
  return spread(values, cell_of, cells, numel(shape) / cells)
      .reshape({batch * rows, columns, height, -1})
      .transpose(1, 2)
      .reshape(shape);
}

}  // namespace tandem::internal
