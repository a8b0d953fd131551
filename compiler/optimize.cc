#include "compiler/optimize.h"

#include <utility>

#include "compiler/passes/eliminate_common_subexpressions.h"
#include "compiler/passes/eliminate_dead_code.h"
#include "compiler/passes/fuse.h"
#include "compiler/passes/plan_memory.h"
#include "compiler/passes/settle_before_checks.h"
#include "compiler/passes/tuning/batch_small_kernels.h"
#include "compiler/passes/tuning/delay_routines.h"
#include "compiler/passes/tuning/delay_scalar_ops.h"
#include "compiler/passes/tuning/duplicate_cheap_ops.h"
#include "compiler/passes/tuning/fuse_rows.h"
#include "compiler/passes/tuning/merge_products.h"
#include "compiler/passes/tuning/pack_weights.h"
#include "compiler/passes/tuning/reorder_for_memory.h"

namespace tandem::internal::compiler {

Schedule optimize(Graph graph) {
  graph = eliminate_dead_code(settle_before_checks(std::move(graph)));
  graph = eliminate_common_subexpressions(std::move(graph));
  graph = pack_weights(merge_products(std::move(graph)));
  graph = delay_scalar_ops(std::move(graph));
  graph = eliminate_dead_code(duplicate_cheap_ops(std::move(graph)));
  Schedule schedule = reorder_for_memory(fuse(graph));
  schedule = fuse_rows(delay_routines(std::move(schedule)));
  return plan_memory(batch_small_kernels(std::move(schedule)));
}

}  // namespace tandem::internal::compiler
