#include "autograd/recompute.h"

#include <memory>
#include <unordered_set>
#include <vector>

#include "autograd/grad_mode.h"
#include "autograd/tape/tracking.h"
#include "tensor/core/out_of_memory.h"
#include "tensor/runtime/thread_state.h"
#include "tensor/trace/recomputation.h"

namespace tandem::internal {
namespace {

// The nodes that lead to `results`, and are no older than `first_sequence`.
std::vector<Node*> new_history(const Tensors& results,
                               uint64_t first_sequence) {
  std::vector<Node*> nodes;
  std::unordered_set<const Node*> seen;
  const auto reach = [&](const Edge& edge) {
    if (edge && !edge.node->is_leaf() &&
        edge.node->sequence >= first_sequence &&
        seen.insert(edge.node.get()).second) {
      nodes.push_back(edge.node.get());
    }
  };
  for (const Tensor& result : results) {
    if (result.defined()) {
      reach(watched_edge(result));
    }
  }
  for (size_t done = 0; done < nodes.size();) {
    std::ranges::for_each(nodes[done++]->inputs, reach);
  }
  return nodes;
}

// Swaps each storage that the traced ops made, and that nothing but these nodes
// keeps alive, for a blank one.
void forget(const std::vector<Node*>& nodes, RecomputeTracer& tracer) {
  HashMap<const Storage*, std::vector<Node::Saved*>> holders;
  for (Node* node : nodes) {
    for (Node::Saved& saved : node->saved()) {
      // One that has been modified stays, for `unpack` to report.
      if (saved.array.defined() && saved.recomputation == nullptr &&
          tracer.made(saved.array.storage()) &&
          saved.version == saved.array.storage()->checked_version()) {
        holders[saved.array.storage().get()].push_back(&saved);
      }
    }
  }
  for (const auto& [storage, all] : holders) {
    if (all[0]->array.storage().use_count() > std::ssize(all)) {
      continue;
    }
    const std::shared_ptr<Storage> blank =
        tracer.stand_in(all[0]->array.storage());
    for (Node::Saved* saved : all) {
      saved->array =
          Array(blank, saved->array.interned_layout(), saved->array.offset());
      saved->version = 0;
      saved->recomputation = tracer.recomputation;
    }
  }
  tracer.finish();
}

}  // namespace

Tensors call_and_forget(const std::function<Tensors()>& function) {
  // An enclosing call forgets all that this one would.
  if (!is_grad_enabled() || this_thread.recompute_tracer != nullptr) {
    return function();
  }
  const uint64_t first_sequence = next_sequence();
  RecomputeTracer tracer;
  Tensors results = function();
  using_host_memory("recompute", [&] {
    forget(new_history(results, first_sequence), tracer);
  });
  return results;
}

}  // namespace tandem::internal
