#include <utility>

#include "compiler/passes/passes.h"
#include "compiler/passes/tuning/tuning.h"

namespace tandem::internal::compiler {

Schedule optimize(Graph graph, bool tuning) {
  graph = eliminate_dead_code(settle_before_checks(std::move(graph)));
  graph = eliminate_common_subexpressions(std::move(graph));
  if (!tuning) {
    return plan_memory(fuse(graph));  // That is a whole compiler.
  }
  graph = fold_casts(forward_copies(std::move(graph)));
  graph = pack_weights(merge_products(std::move(graph)));
  graph = delay_scalar_ops(std::move(graph));
  graph = eliminate_dead_code(duplicate_cheap_ops(std::move(graph)));
  graph = pad_rows(std::move(graph));
  Schedule schedule = fuse_rows(reorder_for_memory(fuse(graph)));
  schedule = recompute_in_readers(std::move(schedule));
  return plan_memory(batch_small_kernels(std::move(schedule)));
}

}  // namespace tandem::internal::compiler
