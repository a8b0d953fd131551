#include "compiler/backward/fused_node.h"

#include <algorithm>
#include <utility>

#include "autograd/tape/accumulation.h"
#include "autograd/tape/subarray.h"
#include "compiler/backward/recomputations.h"
#include "compiler/record/compiled_function.h"
#include "compiler/record/excerpt_cutter.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal::compiler {

size_t BackwardPlan::bytes() const {
  return sizeof *this + excerpt.bytes() + slots.size() * sizeof(Slot) +
         (outputs.size() + ran.size()) * sizeof(int);
}

// One backward pass on its way through the node.
class FusedNode::Crossing {
 public:
  Crossing(const FusedNode& node, BackwardContext& pass, Recording& recording)
      : node_(node), pass_(pass), recording_(recording) {}

  void run() {
    const char* obstacle = pass_.obstacle();
    obstacle = obstacle != nullptr ? obstacle : find_boundary();
    if (obstacle != nullptr) {
      return walk(obstacle);
    }
    Arguments arguments(boundary_.members.size() + boundary_.inputs.size());
    collect(arguments);
    if (arguments.obstacle != nullptr) {
      return walk(arguments.obstacle);
    }
    const auto plan = node_.compiled_->backward_plans().find(arguments.key);
    if (plan == nullptr) {
      learn(arguments);
    } else if (plan->excerpt.obstacle != nullptr) {
      walk(plan->excerpt.obstacle);
    } else {
      splice(*plan, arguments);
    }
  }

 private:
  using From = BackwardPlan::Slot::From;

  static bool is_consumable(const Tensor& gradient) {
    return is_unshared(gradient) && !gradient.requires_grad();
  }

  void walk(const char* obstacle) {
    recording_.cache().count_outcome({kWork, obstacle});
    recomputations_ = {};  // The stand-ins may die now.
    pass_.walk([](const Node&) {});
  }

  // Returns why the rules must run, or null.
  const char* find_boundary() {
    constexpr const char* kMixed = "another thread's ops lie among its own";
    arrivals_ = pass_.arrivals(node_.first_sequence_);
    for (const BackwardContext::Arrival& arrival : arrivals_) {
      if (arrival.node->group.get() != &node_) {
        return kMixed;
      }
      outputs_.push_back(arrival.node->place);
    }
    boundary_ = detach_none_gradients(node_.form_->slice, outputs_);
    for (const int member : boundary_.members) {
      if (!node_.form_->pure[member]) {
        return "it holds a custom function that is not pure";
      }
      for (const Node::Result& result : node_.members_[member]->results) {
        if (result.has_hooks()) {
          return "a tensor inside has a hook";
        }
        if (!result.retainer.expired()) {
          return "a tensor inside retains its gradient";
        }
      }
    }
    for (const int input : boundary_.inputs) {
      const Node& outside = *node_.edges_[input].node;
      if (outside.sequence > node_.first_sequence_ && !outside.is_leaf()) {
        return kMixed;
      }
    }
    return nullptr;
  }

  // The rules' arguments: the outputs' gradients, the totals that the wanted
  // inputs have so far, and what the members saved. Adding to those totals is
  // part of the plan, so that sums keep eager mode's order.
  void collect(Arguments& arguments) {
    Key& key = arguments.key;
    Numbering<const TensorImpl*> handles;  // Which are one and the same.
    const auto give = [&](const Tensor& gradient) {
      given_.push_back(&gradient);
      if (!gradient.defined()) {
        return arguments.add(Array());
      }
      key.push_back(handles.number(&impl(gradient)));
      arguments.add(array_of(gradient), is_consumable(gradient));
    };
    given_.reserve(arrivals_.size() + boundary_.inputs.size());
    key.insert(key.end(), {node_.form_->serial, std::ssize(arrivals_)});
    for (const BackwardContext::Arrival& arrival : arrivals_) {
      key.push_back(arrival.node->place);
      std::ranges::for_each(arrival.gradients, give);
    }
    for (const int input : boundary_.inputs) {
      key.push_back(pass_.wants(node_.edges_[input]) ? 1 : 0);
      if (key.back() != 0) {
        give(pass_.total(node_.edges_[input]));
      }
    }
    // What has been freed or modified is left out. If a rule needs it, the walk
    // throws, and no plan is ever cached under this key.
    for (const int member : boundary_.members) {
      Node& node = *node_.members_[member];
      key.push_back(std::ssize(node.saved()));
      for (Node::Saved& saved : node.saved()) {
        follow_replaced_data(saved);
        if (saved.recomputation != nullptr) {
          recomputations_.add(saved.recomputation, arguments);
        }
        const Array& array = saved.array;
        array.defined() && array.storage()->checked_version() != saved.version
            ? key.push_back(-2)
            : arguments.add(array);
      }
      first_scalars_.push_back(static_cast<int>(arguments.scalars.size()));
      for (const Scalar scalar : node.scalars()) {
        arguments.add(scalar);
      }
    }
  }

  // No rule runs: gradients go straight to the plan's slots.
  void splice(const BackwardPlan& plan, const Arguments& arguments) {
    recording_.cache().count_outcome({kWork, nullptr});
    const RecycledVector<Array> results =
        recording_.splice(plan.excerpt, arguments);
    RecycledVector<Tensor> totals;
    totals.reserve(plan.slots.size());
    for (const auto& [input, from, index] : plan.slots) {
      totals.push_back(from == From::kResult  ? wrap(results[index])
                       : from == From::kGiven ? *given_[index]
                                              : totals[index]);
    }
    for (size_t i = 0; i < totals.size(); ++i) {
      pass_.set_total(node_.edges_[plan.slots[i].input], std::move(totals[i]));
    }
    recomputations_.mark_done(plan.recomputed);
    for (const int member : plan.ran) {
      pass_.release(*node_.members_[member]);
    }
    pass_.skip(arrivals_.size());
  }

  // Walks the members, and caches what their rules recorded.
  void learn(const Arguments& arguments) {
    recording_.cache().count_outcome({kWork, SpliceOutcome::kFirst});
    HashMap<int, std::pair<int, int>> first_scalars;  // Its own, and replayed.
    for (size_t i = 0; const int member : boundary_.members) {
      first_scalars[member] = {
          first_scalars_[i++],
          recomputations_.first_scalar(*node_.members_[member])};
    }
    RecycledVector<Tensor> given;  // The walk drops the engine's handles.
    for (const Tensor* gradient : given_) {
      const bool keeps = gradient->defined() && !is_consumable(*gradient);
      given.push_back(keeps ? *gradient : Tensor());
    }
    ExcerptCutter cutter(recording_, arguments);
    RecycledVector<int> ran, reached;
    Numbering<int> is_reached;
    const auto after_rule = [&](const Node& member) {
      ran.push_back(member.place);
      const auto [first, first_replayed] = first_scalars[member.place];
      cutter.bind_tags(first, first_replayed);
      if (const Subarray* part = member.part();
          part != nullptr && numel(part->part.shape) > 0) {
        cutter.bind_last_offset(first, part->offset);
      }
      for (const int input : node_.form_->slice.members[member.place].inputs) {
        if (std::ranges::binary_search(boundary_.inputs, input) &&
            pass_.total(node_.edges_[input]).defined() &&
            is_reached.number(input) == std::ssize(reached)) {
          reached.push_back(input);
        }
      }
    };
    pass_.walk(after_rule);
    remember(node_.compiled_->backward_plans(), arguments.key, [&] {
      BackwardPlan plan{.form = node_.form_->serial,
                        .outputs = {outputs_.begin(), outputs_.end()},
                        .ran = {ran.begin(), ran.end()},
                        .recomputed = recomputations_.done()};
      plan.excerpt = std::move(cutter).cut(fill_slots(plan, reached, given));
      return plan;
    });
  }

  // Returns the arrays that the excerpt must yield.
  RecycledVector<Array> fill_slots(BackwardPlan& plan,
                                   std::span<const int> inputs,
                                   std::span<const Tensor> given) const {
    HashMap<const TensorImpl*, std::pair<From, int>> sources;
    for (int i = 0; i < std::ssize(given); ++i) {
      sources[TensorAccess::pointer(given[i]).get()] = {From::kGiven, i};
    }
    RecycledVector<Array> results;
    for (const int input : inputs) {
      const Tensor& total = pass_.total(node_.edges_[input]);
      const auto [source, is_new] = sources.try_emplace(
          &impl(total), From::kEarlierSlot, plan.slots.size());
      if (is_new) {
        plan.slots.push_back(
            {input, From::kResult, static_cast<int>(results.size())});
        results.push_back(array_of(total));
      } else {
        plan.slots.push_back(
            {input, source->second.first, source->second.second});
      }
    }
    return results;
  }

  const FusedNode& node_;
  BackwardContext& pass_;
  Recording& recording_;
  RecycledVector<BackwardContext::Arrival> arrivals_;
  RecycledVector<int> outputs_;  // The same, as members.
  Boundary boundary_;
  RecycledVector<const Tensor*> given_;
  RecycledVector<int> first_scalars_;  // For each member, among the arguments'.
  Recomputations recomputations_;
};

FusedNode::FusedNode(std::shared_ptr<CompiledFunction> compiled,
                     std::shared_ptr<const TapeForm> form, const LiveTape& tape)
    : compiled_(std::move(compiled)),
      form_(std::move(form)),
      first_sequence_(tape.members[0]->sequence),
      edges_(tape.inputs.size()) {
  members_.reserve(tape.members.size());
  for (const std::shared_ptr<Node>& member : tape.members) {
    members_.push_back(member.get());
  }
  for (const int input : form_->edges) {
    edges_[input] = tape.inputs[input].result;
  }
}

std::optional<RecycledVector<ResultRef>> FusedNode::inputs_reached(
    const Node& member) const {
  const auto output = std::ranges::find(form_->outputs, member.place,
                                        &TapeForm::Output::member);
  if (output == form_->outputs.end()) {
    return std::nullopt;
  }
  RecycledVector<ResultRef> reached;
  for (const int input : output->inputs) {
    reached.push_back(edges_[input]);
  }
  return reached;
}

void FusedNode::run(BackwardContext& pass) {
  compiled_->backward_pass([&] {
    if (Recording* recording = Recording::current()) {
      Crossing(*this, pass, *recording).run();
    } else {
      pass.walk([](const Node&) {});
    }
  });
}

}  // namespace tandem::internal::compiler
