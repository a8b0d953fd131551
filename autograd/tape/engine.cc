#include "autograd/tape/engine.h"

#include <algorithm>
#include <functional>
#include <map>

#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/ops/primitives.h"
#include "autograd/tape/accumulate_grad.h"
#include "autograd/tape/node_group.h"
#include "autograd/tape/subarray.h"
#include "autograd/tape/tracking.h"
#include "tensor/anomaly.h"
#include "tensor/fail.h"
#include "tensor/out_of_memory.h"

namespace tandem::internal {
namespace {

using Gradients = absl::InlinedVector<Tensor, 3>;

// Undoes the broadcasting and conversion between a value and its use.
Tensor conform(const Tensor& gradient, const Node::Result& value) {
  return sum_to(gradient, value.layout.shape).to(value.dtype).to(value.device);
}

bool has_hooks(const Node::Result& result) {
  return result.hooks != nullptr &&
         !std::ranges::all_of(*result.hooks, &Hook::removed);
}

void run_hooks(const Node& node, const Node::Result& result, Tensor& gradient) {
  // A copy, because a hook may add hooks.
  for (const auto& hook : result.hooks != nullptr ? *result.hooks : Hooks()) {
    Tensor replacement = hook->removed ? Tensor() : hook->function(gradient);
    if (!replacement.defined()) {
      continue;
    }
    if (replacement.shape() != gradient.shape() ||
        replacement.dtype() != gradient.dtype() ||
        replacement.device() != gradient.device()) {
      fail("backward: a hook on a result of ", node.name, " turned a ",
           gradient.dtype(), " ", gradient.shape(), " gradient on ",
           gradient.device(), " into ", replacement.dtype(), " ",
           replacement.shape(), " on ", replacement.device());
    }
    gradient = std::move(replacement);
  }
}

// It was not if sending it threw, or if its recording did.
bool was_computed(const Tensor& gradient) {
  return gradient.defined() && !array_of(gradient).storage()->failed();
}

class BackwardPass {
 public:
  BackwardPass(GradTargets* targets, bool frees, std::string root)
      : targets_(targets), frees_(frees), root_(std::move(root)) {}

  bool wants(const Edge& edge) const {
    return edge &&
           (targets_ == nullptr || targets_->wants(*edge.node, edge.index));
  }

  // With a `part`, the gradient is that part's.
  void send(const Edge& edge, const Tensor& gradient,
            const Subarray* part = nullptr) {
    Tensor& total = using_host_memory("backward", [&]() -> Tensor& {
      return waiting_at(edge.node).gradients[edge.index];
    });
    if (part != nullptr) {
      total = part->add(std::move(total), gradient);
      return;
    }
    Tensor share = conform(gradient, edge.node->results[edge.index]);
    total = total.defined() ? total + share : std::move(share);
  }

  void run() {
    try {
      run_ops();
    } catch (...) {
      // As in PyTorch, the gradients that were complete by then are kept.
      using_host_memory("backward", [&] { drop_incomplete_leaves(); });
      run_leaves();
      throw;
    }
    run_leaves();
  }

 private:
  struct Waiting {
    std::shared_ptr<Node> node;
    Gradients gradients;
  };
  using Queue = std::map<uint64_t, Waiting, std::greater<>>;

  Waiting& waiting_at(const std::shared_ptr<Node>& node) {
    Queue& queue = node->is_leaf() ? leaves_ : ops_;
    if (const auto found = queue.find(node->sequence); found != queue.end()) {
      return found->second;
    }
    Waiting& waiting =
        queue.try_emplace(node->sequence, node, Gradients(node->results.size()))
            .first->second;
    if (node->is_leaf()) {
      arrivals_.push_back(&waiting);
    }
    return waiting;
  }

  // A group's members were made one after another, so they come up together. A
  // hook ends one recorded share of the group's work, so that its gradient is
  // not pending when it runs.
  void run_ops() {
    while (!ops_.empty()) {
      run_hooks_of(ops_.begin()->second);
      const std::shared_ptr<NodeGroup> group = ops_.begin()->second.node->group;
      const auto joins = [&](const Node& next) {
        return next.group == group &&
               std::ranges::none_of(next.results, has_hooks);
      };
      const auto run_members = [&] {
        do {
          const auto newest = ops_.begin();
          run_node(newest->second);
          ops_.erase(newest);
        } while (!ops_.empty() && joins(*ops_.begin()->second.node));
      };
      group != nullptr ? run_share(*group, run_members) : run_members();
    }
  }

  void run_share(NodeGroup& group, absl::FunctionRef<void()> share) {
    bool recorded = false;
    try {
      group.run([&] {
        share();
        recorded = true;
      });
    } catch (...) {
      if (recorded) {  // Its plan failed, so any gradient may lack a term.
        arrivals_.clear();
      }
      throw;
    }
  }

  void run_leaves() {
    for (Waiting* leaf : arrivals_) {
      if (leaf->node != nullptr && was_computed(leaf->gradients[0])) {
        run_hooks_of(*leaf);
        run_node(*leaf);
      }
    }
  }

  void drop_incomplete_leaves() {
    for (const auto& [sequence, waiting] : ops_) {
      for (const Edge& edge : waiting.node->inputs) {
        if (edge && edge.node->is_leaf()) {
          leaves_[edge.node->sequence].node = nullptr;
        } else if (edge) {
          ops_[edge.node->sequence].node = edge.node;  // Older, so still ahead.
        }
      }
    }
  }

  static void run_hooks_of(Waiting& waiting) {
    const Node& node = *waiting.node;
    const BackwardOf context(node.name.c_str());
    for (size_t i = 0; i < waiting.gradients.size(); ++i) {
      if (waiting.gradients[i].defined()) {
        run_hooks(node, node.results[i], waiting.gradients[i]);
      }
    }
  }

  void run_node(Waiting& waiting) {
    Node& node = *waiting.node;
    const BackwardOf context(node.name.c_str());
    for (int i = 0; i < std::ssize(waiting.gradients); ++i) {
      if (Tensor& gradient = waiting.gradients[i]; gradient.defined()) {
        if (const auto retainer = node.results[i].retainer.lock()) {
          accumulate_grad(*retainer, gradient);
        }
        if (targets_ != nullptr) {
          targets_->offer(node, i, gradient);
        }
      }
    }
    if (targets_ != nullptr && !targets_->leads_to_target(node)) {
      return;
    }
    absl::InlinedVector<bool, 8> wanted;
    for (const Edge& edge : node.inputs) {
      wanted.push_back(wants(edge));
    }
    Gradients results(wanted.size());
    node.backward(waiting.gradients, wanted, results);
    waiting.gradients.clear();
    if (frees_) {
      node.free_saved(root_);
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (wanted[i] && results[i].defined()) {
        send(node.inputs[i], std::exchange(results[i], Tensor()), node.part());
      }
    }
  }

  GradTargets* const targets_;
  const bool frees_;
  const std::string root_;
  Queue ops_;
  Queue leaves_;
  std::vector<Waiting*>
      arrivals_;  // The leaves, as their gradients first came.
};

}  // namespace

void run_backward(std::vector<Root> roots, GradTargets* targets,
                  PassOptions options) {
  const GradModeGuard mode(options.create_graph);
  BackwardPass pass(targets, !options.retain_graph && !options.create_graph,
                    roots[0].edge.node->name);
  for (Root& root : roots) {
    if (pass.wants(root.edge)) {
      pass.send(root.edge, std::exchange(root.gradient, Tensor()));
    }
  }
  pass.run();
}

}  // namespace tandem::internal
