#include "autograd/ops/indexing/put_rows.h"

#include <utility>

#include "autograd/ops/in_place.h"
#include "autograd/ops/indexing/gather.h"
#include "autograd/tape/rule_node.h"
#include "autograd/tape/subarray.h"
#include "autograd/tape/tracking.h"
#include "tensor/core/mirror.h"
#include "tensor/ops/copy.h"
#include "tensor/ops/routines.h"

namespace tandem::internal {
namespace {

// `tensor` has the shape of the table's whole.
Tensor clear_rows(const Subarray& table, const Array& rows, Tensor tensor) {
  Edge input = track(tensor);
  const Array result = table.writable(std::move(tensor));
  put_rows(result.view(table.part, table.offset), rows,
           full(row_major({rows.numel(), table.part.shape[1]}), 0,
                result.dtype(), result.device()));
  return with_rule("view", {std::move(input)}, wrap(result),
                   [table, rows](Tensor g, size_t) {
                     return clear_rows(table, rows, std::move(g));
                   });
}

// Its inputs are the values, and the base as it was.
class PutRowsNode final : public Node {
 public:
  PutRowsNode(const char* name, Edges inputs, const Subarray& table,
              const Tensor& rows)
      : Node(name, std::move(inputs)), table_(table), rows_(save(rows, {})) {}

  void backward(std::span<Tensor> gradients, std::span<const bool> wanted,
                std::span<Tensor> input_gradients) override {
    const Tensor rows = unpack(rows_);
    if (wanted[0]) {
      // As in PyTorch, a value gets its row's gradient even if a later one
      // overwrote it.
      input_gradients[0] = select_in_range(table_.take(gradients[0]), 0, rows);
    }
    if (wanted[1]) {
      input_gradients[1] =
          clear_rows(table_, array_of(rows), std::move(gradients[0]));
    }
  }

  bool describe_if_pure(Key& key) const override {
    encode_constant(table_, key);
    return true;
  }

 private:
  Subarray table_;
  int rows_;
};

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
    attach(own(new PutRowsNode(name, std::move(inputs),
                               Subarray::of(table, array_of(base)), rows)),
           base);
    pass_on_rewrite(name, base);
  }
}

}  // namespace tandem::internal
