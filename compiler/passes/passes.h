// The passes that turn a graph into a schedule, in the order that they run.
// Each is defined in a file of its name.
#pragma once

#include "compiler/graph.h"
#include "compiler/schedule.h"

namespace tandem::internal::compiler {

// Makes each check of data wait for the writes that the program made before it,
// to storages that outlive the graph. If the check throws, those storages then
// hold just what eager mode would have left in them.
//
// In `total.add_(a); check(i); total.add_(b)`, the value between the two sums
// is stored, where fusion would otherwise keep it in a register. The pass
// must see the graph as recorded, dead code included.
Graph settle_before_checks(Graph graph);

// Removes the nodes that no output depends on. Those that check data stay,
// since eager code would have thrown there.
Graph eliminate_dead_code(Graph graph);

// Computes once what the graph computes twice. Scalars and offsets are
// immediates, and may differ on the next run, so nodes that take one never
// match. Every output keeps a value of its own: two live storages must not
// become one.
Graph eliminate_common_subexpressions(Graph graph);

// Turns each group that fusion_groups.h finds into one kernel. A value that
// only its own group reads never reaches memory. The graph must have no dead
// code.
Schedule fuse(const Graph& graph);

// Liveness and buffer reuse: releases each value at its last use, and lets a
// kernel write a result over an input that dies with it. That is also how an
// in-place op stays in place.
//
// A storage that outlives the plan keeps its latest value until a later one has
// been stored, so it has a value whichever task fails.
Schedule plan_memory(Schedule schedule);

// Runs the passes in order, leaving out those of passes/tuning unless `tuning`.
// Defined in compiler/optimize.cc.
Schedule optimize(Graph graph, bool tuning = true);

}  // namespace tandem::internal::compiler
