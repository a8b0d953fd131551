// Python's x[...] = y. It works out where in memory the chosen elements lie,
// and touches no others.
#include <vector>

#include "autograd/ops/common.h"
#include "autograd/ops/in_place.h"
#include "autograd/ops/indexing/subscripts.h"
#include "tensor/ops/ops.h"

namespace tandem {
namespace {

using internal::Selection;
using internal::Subscript;

constexpr const char* kName = "index_put_";

// Drops leading dimensions of size 1, as long as there are more than `rank`.
Tensor trimmed(Tensor values, int64_t rank) {
  while (values.dim() > rank && values.size(0) == 1) {
    values = values.squeeze(0);
  }
  return values;
}

// `values`, trimmed. Throws unless they then broadcast to `shape`.
Tensor fitted(const Tensor& values, const Shape& shape) {
  Tensor fitting = trimmed(values, std::ssize(shape));
  if (!broadcasts_to(fitting.shape(), shape)) {
    fail(kName, ": the value's shape ", values.shape(),
         " does not broadcast to ", shape, ", which the indices select");
  }
  return fitting;
}

// If a lone mask selects, and the values are the same for all that it does, the
// mask need not be read. Returns whether that was so.
bool write_under_mask(const Selection& selection, const Tensor& values) {
  const Subscript& mask = selection.subscripts[0];
  if (selection.subscripts.size() > 1 || !mask.is_mask()) {
    return false;
  }
  const Tensor& view = selection.view;
  const int64_t after = view.dim() - mask.dim - mask.dims();
  if (values.dim() > after && values.size(-1 - after) != 1) {
    return false;
  }
  Shape one = view.shape();  // Of one selected element, and those beside it.
  one[mask.dim] = 1;
  for (int64_t d = 1; d < mask.dims(); ++d) {
    one.erase(one.begin() + mask.dim + 1);
  }
  Tensor flags = mask.index.to(view.device());
  for (int64_t d = 0; d < after; ++d) {
    flags = flags.unsqueeze(-1);
  }
  internal::write_where(
      kName, view, flags,
      fitted(values, one)
          .expand(one)
          .unflatten(mask.dim, Shape::filled(mask.dims(), 1)));
  return true;
}

// The longest run of neighbours in memory that the view's last dimensions make,
// if no tensor indexes those and every other stride is a multiple of it.
int64_t row_length(const Selection& selection) {
  const Layout& layout = array_of(selection.view).layout();
  const Subscript& last = selection.subscripts.back();
  int64_t length = 1;
  int64_t d = std::ssize(layout.shape);
  while (d > last.dim + last.dims() && layout.shape[d - 1] > 0 &&
         (layout.shape[d - 1] == 1 || layout.strides[d - 1] == length)) {
    length *= layout.shape[--d];
  }
  while (d-- > 0) {
    if (layout.shape[d] > 1 && layout.strides[d] % length != 0) {
      return 1;
    }
  }
  return length;
}

// What x[indices] selects, as rows of the memory that the view spans.
struct Places {
  explicit Places(const Selection& selection) : length(row_length(selection)) {
    const Device device = selection.view.device();
    Layout layout = array_of(selection.view).layout();
    for (int64_t& stride : layout.strides) {
      stride /= length;  // It becomes 0 within a row.
    }
    // Each subscript takes its dimensions out of the layout.
    int64_t taken = 0;
    for (const Subscript& subscript : selection.subscripts) {
      const int64_t dim = subscript.dim - taken;
      const int64_t* strides = layout.strides.begin() + dim;
      const Tensor term =
          subscript.is_mask()
              ? subscript.positions({strides, strides + subscript.dims()},
                                    device)
              : subscript.checked(layout.shape[dim], device) * *strides;
      rows = rows.defined() ? rows + term : term;
      for (int64_t d = 0; d < subscript.dims(); ++d, ++taken) {
        layout.shape.erase(layout.shape.begin() + dim);
        layout.strides.erase(layout.strides.begin() + dim);
      }
    }
    shape = rows.shape();
    const int64_t leading = selection.leading_dims();
    for (int64_t d = leading; d-- > 0;) {
      shape.insert(shape.begin(), layout.shape[d]);
      rows = steps(layout, d, rows.dim()) + rows;
    }
    for (int64_t d = leading; d < std::ssize(layout.shape); ++d) {
      shape.push_back(layout.shape[d]);
      if (layout.strides[d] > 0) {
        rows = rows.unsqueeze(-1) + steps(layout, d, 0);
      }
    }
  }

  // The rows that dimension `d` steps over, followed by `trailing` sizes of 1.
  Tensor steps(const Layout& layout, int64_t d, int64_t trailing) const {
    Shape column = Shape::filled(1 + trailing, 1);
    column[0] = layout.shape[d];
    return arange(layout.shape[d], {.device = rows.device()}).reshape(column) *
           layout.strides[d];
  }

  int64_t length;  // Of a row.
  Tensor rows;     // Their numbers, in the order of x[indices].
  Shape shape;     // Of x[indices].
};

}  // namespace

Tensor Tensor::index_put_(const std::vector<TensorIndex>& indices,
                          const TensorOrScalar& value) const {
  const Selection selection(kName, *this, indices);
  const Tensor& view = selection.view;
  const Tensor values = value.is_tensor()
                            ? value.tensor().to(device())
                            : full({}, value.scalar(), {dtype(), device()});
  if (selection.subscripts.empty()) {
    view.copy_(trimmed(values, view.dim()));
    return *this;
  }
  check_writable(kName, array_of(view), Op::kCopy, {});
  const Tensor converted = values.to(dtype());
  if (write_under_mask(selection, converted)) {
    return *this;
  }
  const Places places(selection);
  const Tensor all = fitted(converted, places.shape).expand(places.shape);
  if (all.numel() > 0) {
    internal::put_rows(kName, view, places.rows.flatten(),
                       all.reshape({-1, places.length}));
  }
  return *this;
}

}  // namespace tandem
