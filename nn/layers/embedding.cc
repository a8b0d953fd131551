#include "nn/embedding.h"

#include "autograd/factories.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"

namespace tandem::nn {
namespace {

int64_t padding_row(int64_t index, int64_t rows) {
  if (index < -rows || index >= rows) {
    fail("embedding: padding_idx ", index, " is out of range for ", rows,
         " rows");
  }
  return index < 0 ? index + rows : index;
}

}  // namespace

Tensor embedding(const Tensor& indices, const Tensor& weight,
                 const EmbeddingOptions& options) {
  if (shape_of("embedding", weight).size() != 2) {
    fail("embedding: weight must be [count, size], but is ", weight.shape());
  }
  const Tensor flat =
      checked_indices("embedding: index", indices, weight.size(0)).flatten();
  Tensor rows = weight.index_select(0, flat);
  if (options.padding_idx) {
    const Tensor is_padding = flat.to(weight.device()) ==
                              padding_row(*options.padding_idx, weight.size(0));
    rows = where(is_padding.unsqueeze(1), rows.detach(), rows);
  }
  Shape shape = indices.shape();
  shape.push_back(weight.size(1));
  return rows.reshape(shape);
}

Tensor one_hot(const Tensor& indices, int64_t classes) {
  if (classes == -1 && check_defined("one_hot", indices).numel() > 0) {
    classes = indices.max().clamp(0, INT32_MAX).item<int64_t>() + 1;
  }
  if (classes < 1) {
    fail("one_hot: classes must be positive, but is ", classes);
  }
  const Tensor column =
      checked_indices("one_hot: index", indices, classes).unsqueeze(-1);
  return (column == arange(classes, {.device = column.device()}))
      .to(DType::kInt64);
}

Embedding::Embedding(int64_t count, int64_t size,
                     const EmbeddingOptions& options)
    : options_(options) {
  check_shape("Embedding", {count, size});
  const Tensor table = randn({count, size}, {options.dtype, options.device});
  if (options.padding_idx) {
    table[padding_row(*options.padding_idx, count)].zero_();
  }
  add_parameter("weight", &Embedding::weight, table);
  set_constructor<Embedding>(count, size, options);
  set_extra_repr(
      count, ", ", size,
      options.padding_idx
          ? repr(", padding_idx=", padding_row(*options.padding_idx, count))
          : "");
}

}  // namespace tandem::nn
