// The write behind index_put_ and scatter_, and its gradient.
#include <utility>

#include "autograd/ops/common.h"
#include "autograd/ops/in_place.h"
#include "autograd/tape/subarray.h"
#include "tensor/core/mirror.h"
#include "tensor/ops/ops.h"

namespace tandem::internal {
namespace {

TensorList put_rows_gradients(const FunctionContext& context);

// The `inputs` are the values, and the base as it was.
void attach_put_rows(const char* name, Edges inputs, const Subarray& table,
                     const Tensor& rows, const Tensor& base) {
  const auto node =
      own(new FunctionNode(name, std::move(inputs), put_rows_gradients, table));
  node->save(rows, {});
  attach(node, base);
}

// `tensor` has the shape of the table's whole.
Tensor clear_rows(const Subarray& table, const Tensor& rows, Tensor tensor) {
  Edge input = track(tensor);
  const Array array = table.writable(std::move(tensor));
  put_rows(array.view(table.part, table.offset), array_of(rows),
           full(row_major({rows.numel(), table.part.shape[1]}), 0,
                array.dtype(), array.device()));
  Tensor result = wrap(array);
  if (input) {
    attach_put_rows("view", {Edge{}, std::move(input)}, table, rows, result);
  }
  return result;
}

TensorList put_rows_gradients(const FunctionContext& context) {
  const Subarray table = decode_subarray(context.constants());
  const Tensor rows = context.saved(0);
  TensorList gradients(2);
  if (context.needs_input_grad(0)) {
    // As in PyTorch, a value gets its row's gradient even if a later one
    // overwrote it.
    gradients[0] = select_in_range(table.take(context.grad()), 0, rows);
  }
  if (context.needs_input_grad(1)) {
    gradients[1] = clear_rows(table, rows, std::move(context.grads()[0]));
  }
  return gradients;
}

}  // namespace

void put_rows(const char* name, const Tensor& target, const Tensor& rows,
              const Tensor& values) {
  const Array& array = array_of(target);
  const Tensor base = base_of(target);
  const bool tracked = is_tracked_write(name, target, values);
  Edges inputs{track(values), track(base)};
  const int64_t length = values.size(1);
  const Array table =
      array.view(row_major({extent(array.layout()) / length, length}));
  put_rows(table, array_of(rows), array_of(values));
  finish_write(table, name);
  if (tracked) {
    count_rewrite(base);
    attach_put_rows(name, std::move(inputs),
                    Subarray::of(table, array_of(base)), rows, base);
    pass_on_rewrite(name, base);
  }
}

}  // namespace tandem::internal
