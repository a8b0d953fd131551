#include "autograd/tape/engine.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>

#include "autograd/autocast.h"
#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/ops/primitives.h"
#include "autograd/tape/accumulation.h"
#include "autograd/tape/leaf_watcher.h"
#include "autograd/tape/node_group.h"
#include "autograd/tape/subarray.h"
#include "autograd/tape/zero_gradients.h"
#include "tensor/anomaly.h"
#include "tensor/core/out_of_memory.h"
#include "tensor/fail.h"

namespace tandem::internal {
namespace {

using Gradients = absl::InlinedVector<Tensor, 3, Recycling<Tensor>>;

// Undoes the broadcasting and conversion between a value and its use.
Tensor conform(const Tensor& gradient, const Node::Result& value) {
  return sum_to(gradient, value.layout->shape).to(value.dtype).to(value.device);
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

// False if accumulating this gradient threw, or its compiled plan failed.
bool was_computed(const Tensor& gradient) {
  return gradient.defined() && !array_of(gradient).storage()->failed();
}

// Runs nodes from the newest to the oldest, and sums the gradients that each is
// sent. To a group of nodes, it shows itself as a `BackwardContext`.
class BackwardPass final : public BackwardContext {
 public:
  BackwardPass(GradTargets* targets, PassOptions options, NodeName root)
      : targets_(targets), options_(options), root_(std::move(root)) {}

  bool wants(ResultRef input) override {
    return input.node != nullptr &&
           (targets_ == nullptr || targets_->wants(*input.node, input.index));
  }

  // Adds to the total of the edge's result. With a `part`, the gradient is of
  // only those of its elements.
  void send(const Edge& edge, const Tensor& gradient,
            const Subarray* part = nullptr) {
    Tensor& total = waiting_at(*edge.node).gradients[edge.index];
    if (part != nullptr) {
      total = part->add(std::move(total), gradient);
      return;
    }
    Tensor share = conform(gradient, edge.node->results[edge.index]);
    total = total.defined() ? total + share : std::move(share);
  }

  // `watchers` may be null.
  void run(Watchers* watchers) {
    watchers_ = watchers;
    try {
      run_ops();
    } catch (...) {
      // As in PyTorch, the gradients that were complete by then are kept.
      using_host_memory("backward", [&] { drop_incomplete_leaves(); });
      run_leaves();
      throw;
    }
    if (!zeros_.empty()) {
      using_host_memory("backward", [&] {
        send_zeros(
            zeros_, targets_,
            [&](Node& leaf) -> Tensor& {
              return waiting_at(leaf).gradients[0];
            },
            [&](Node& node) { release(node); });
      });
    }
    run_leaves();
    if (watchers != nullptr) {
      watchers->end();
    }
  }

 private:
  struct Waiting {
    std::shared_ptr<Node> node;
    Gradients gradients;
  };
  using Queue = std::map<uint64_t, Waiting, std::greater<>,
                         Recycling<std::pair<const uint64_t, Waiting>>>;

  Waiting& waiting_at(Node& node) {
    Queue& queue = node.is_leaf() ? leaves_ : ops_;
    const auto place = queue.lower_bound(node.sequence);
    if (place != queue.end() && place->first == node.sequence) {
      return place->second;
    }
    Waiting& waiting =
        queue
            .try_emplace(place, node.sequence, node.shared_from_this(),
                         Gradients(node.results.size()))
            ->second;
    if (node.is_leaf()) {
      reached_.push_back(&waiting);
    }
    return waiting;
  }

  // A group's members were made one after another, so they come up together. A
  // hook or a pause ends one recorded part of the group's work, so that its
  // gradients are not pending when it runs.
  void run_ops() {
    while (!ops_.empty()) {
      while (pauses_before(*ops_.begin()->second.node)) {
        pause();
      }
      run_hooks_of(ops_.begin()->second);
      const auto& group = ops_.begin()->second.node->group;
      resumes_ = group != nullptr && group == group_;
      group_ = group;
      if (group_ != nullptr) {
        run_group();
        continue;
      }
      if (TapeWatcher* watcher = current_watcher()) {
        watcher->on_ungrouped(obstacle());
      }
      walk([](const Node&) {});
    }
  }

  const Watchers::Pause* next_pause() const {
    return watchers_ != nullptr && !watchers_->pauses.empty()
               ? &watchers_->pauses.front()
               : nullptr;
  }

  bool pauses_before(const Node& node) const {
    return next_pause() != nullptr && node.sequence < next_pause()->sequence;
  }

  void pause() {
    const Watchers::Pause pause = *next_pause();
    watchers_->pauses.pop_front();
    for (const Node* leaf : pause.leaves) {
      if (const auto found = leaves_.find(leaf->sequence);
          found != leaves_.end()) {
        run_leaf(found->second);
      }
    }
    paused_group_ = pause.group;
    pause.watcher->on_stage(pause.stage);
  }

  void run_group() {
    group_is_done_ = false;
    try {
      group_->run(*this);
    } catch (...) {
      if (group_is_done_) {  // Its plan failed: any gradient may lack a term.
        reached_.clear();
      }
      throw;
    }
  }

  const char* obstacle() const override {
    if (options_.create_graph) {
      return "create_graph needs the history that the rules make";
    }
    if (detecting_anomalies()) {
      return "anomaly detection is on";
    }
    if (group_ != nullptr && targets_ != nullptr &&
        targets_->has_target_in(*group_)) {
      return "grad() was asked about a tensor inside";
    }
    if (group_ != nullptr &&
        (paused_group_ == group_.get() ||
         (next_pause() != nullptr && next_pause()->group == group_.get()))) {
      return "gradients are sent to other ranks on the way";
    }
    return resumes_ ? "a tensor inside has a hook" : nullptr;
  }

  RecycledVector<Arrival> arrivals(uint64_t sequence) const override {
    RecycledVector<Arrival> all;
    for (auto at = ops_.begin(); at != ops_.end() && at->first >= sequence;
         ++at) {
      all.push_back({at->second.node.get(), at->second.gradients});
    }
    return all;
  }

  const Tensor& total(ResultRef input) const override {
    const Queue& queue = input.node->is_leaf() ? leaves_ : ops_;
    const auto found = queue.find(input.node->sequence);
    return found != queue.end() ? found->second.gradients[input.index]
                                : undefined_;
  }

  void walk(absl::FunctionRef<void(const Node&)> after) override {
    const auto joins = [&](const Node& next) {
      return next.group == group_ && !pauses_before(next) &&
             std::ranges::none_of(next.results, &Node::Result::has_hooks);
    };
    do {
      const auto newest = ops_.begin();
      if (run_node(newest->second)) {
        after(*newest->second.node);
      }
      ops_.erase(newest);
    } while (!ops_.empty() && joins(*ops_.begin()->second.node));
    group_is_done_ = true;
  }

  void set_total(ResultRef input, Tensor total) override {
    waiting_at(*input.node).gradients[input.index] = std::move(total);
  }

  void release(Node& member) override {
    if (const Edge* edge = member.zero_input()) {
      zeros_.push_back(*edge);
    }
    if (!options_.retain_graph && !options_.create_graph) {
      member.free_saved(root_);
    }
  }

  void skip(size_t arrivals) override {
    ops_.erase(ops_.begin(),
               std::next(ops_.begin(), static_cast<int64_t>(arrivals)));
    group_is_done_ = true;
  }

  void run_leaves() {
    for (Waiting* leaf : reached_) {
      run_leaf(*leaf);
    }
  }

  void run_leaf(Waiting& leaf) {
    if (leaf.node != nullptr && was_computed(leaf.gradients[0])) {
      Waiting taken = std::exchange(leaf, {nullptr, Gradients(1)});
      run_hooks_of(taken);
      run_node(taken);
    }
  }

  // After an error: forgets the leaves behind the ops that have not run.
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

  // Returns whether its rule ran.
  bool run_node(Waiting& waiting) {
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
      return false;
    }
    absl::InlinedVector<bool, 8> wanted;
    for (const Edge& edge : node.inputs) {
      wanted.push_back(wants({edge.node.get(), edge.index}));
    }
    if (options_.create_graph && node.has_zero_curvature) {
      tie_to_results(node, waiting.gradients);
    }
    Gradients results(wanted.size());
    node.backward(waiting.gradients, wanted, results);
    waiting.gradients.clear();
    release(node);
    for (size_t i = 0; i < results.size(); ++i) {
      if (wanted[i] && results[i].defined()) {
        send(node.inputs[i], std::exchange(results[i], Tensor()), node.part());
      }
    }
    return true;
  }

  GradTargets* const targets_;
  const PassOptions options_;
  const NodeName root_;
  const Tensor undefined_;
  Queue ops_;  // Those that have a gradient and have not run, the newest first.
  Queue leaves_;
  RecycledVector<Waiting*> reached_;  // The leaves, as gradients first came.
  RecycledVector<Edge> zeros_;        // See zero_gradients.h.

  std::shared_ptr<NodeGroup> group_;  // The one that is running.
  bool resumes_ = false;              // A hook interrupted that group.
  bool group_is_done_ = false;

  Watchers* watchers_ = nullptr;
  const NodeGroup* paused_group_ = nullptr;
};

}  // namespace

void run_backward(std::span<Root> roots, GradTargets* targets,
                  PassOptions options) {
  const GradModeGuard mode(options.create_graph);
  // Each rule follows the types of its forward op.
  const AutocastGuard off(DType::kFloat32);
  if (TapeWatcher* watcher = current_watcher()) {
    using_host_memory("backward",
                      [&] { watcher->on_backward(options.create_graph); });
  }
  BackwardPass pass(targets, options, roots[0].edge.node->name);
  std::optional<Watchers> watchers;
  if (targets == nullptr && Watchers::any_waiting()) {
    std::vector<const Node*> starts(roots.size());
    std::ranges::transform(roots, starts.begin(), [](const Root& root) {
      return root.edge.node.get();
    });
    watchers.emplace(std::move(starts));
  }
  for (Root& root : roots) {
    if (pass.wants({root.edge.node.get(), root.edge.index})) {
      pass.send(root.edge, std::exchange(root.gradient, Tensor()));
    }
  }
  pass.run(watchers ? &*watchers : nullptr);
}

}  // namespace tandem::internal
