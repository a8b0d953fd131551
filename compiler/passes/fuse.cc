#include <algorithm>

#include "compiler/passes/fusion_groups.h"
#include "compiler/passes/passes.h"
#include "tensor/ir/kernel_builder.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal::compiler {
namespace {

// For each value, whether it is needed outside the group that defines it.
std::vector<bool> find_stored(const Graph& graph,
                              const std::vector<FusionGroup>& groups) {
  std::vector<bool> stored = graph.output_flags();
  std::vector<const FusionGroup*> home(graph.values.size());
  for (const FusionGroup& group : groups) {
    for (int index : group.nodes) {
      const Graph::Node& node = graph.nodes[index];
      for (const ValueRef& output : node.outputs) {
        home[output.value] = &group;
      }
      node.for_each_dependency([&](int value) {
        stored[value] = stored[value] || home[value] != &group;
      });
    }
  }
  return stored;
}

Task::Output output_of(const Graph::Node& node, size_t index = 0) {
  return {node.outputs[index], node.spec.outputs[index].layout.shape,
          node.base};
}

Task routine_task(const Graph::Node& node) {
  Task task{.routine = node.spec, .ops = {node.spec.op}, .inputs = node.inputs};
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    task.outputs.push_back(output_of(node, i));
  }
  return task;
}

class KernelTask {
 public:
  explicit KernelTask(const Shape& loops) : builder_(loops) {}

  void add(const Graph::Node& node, const Walks& walks, bool stored) {
    std::vector<Kernel::Ref> inputs;
    inputs.reserve(node.inputs.size());
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      inputs.push_back(
          read(node.inputs[i], node.spec.inputs[i], walks.inputs[i]));
    }
    const size_t before = builder_.kernel().instructions.size();
    const Kernel::Ref result = builder_.compute(node.spec, walks, inputs);
    computed_[node.output().value] = result;
    if (stored) {
      builder_.store(node.spec, walks, result);
      task_.outputs.push_back(output_of(node));
    }
    if (stored || builder_.kernel().instructions.size() > before) {
      task_.ops.push_back(node.spec.op);
    }
  }

  Task finish() && {
    task_.kernel = builder_.kernel();
    return std::move(task_);
  }

 private:
  struct Load {
    ValueRef ref;
    Layout walk;
    Kernel::Ref loaded;
  };

  Kernel::Ref read(const ValueRef& ref, const OperandType& operand,
                   const Layout& walk) {
    if (const auto found = computed_.find(ref.value);
        found != computed_.end()) {
      return found->second;
    }
    const auto same = std::ranges::find_if(loads_, [&](const Load& load) {
      return load.ref == ref && load.walk == walk;
    });
    if (same != loads_.end()) {
      return same->loaded;
    }
    task_.inputs.push_back(ref);
    return loads_.emplace_back(ref, walk, builder_.load(operand, walk)).loaded;
  }

  KernelBuilder builder_;
  Task task_;
  HashMap<int, Kernel::Ref> computed_;
  std::vector<Load> loads_;
};

}  // namespace

Schedule fuse(const Graph& graph) {
  std::vector<std::optional<Walks>> walks(graph.nodes.size());
  for (size_t i = 0; i < walks.size(); ++i) {
    if (graph.nodes[i].kind() != OpKind::kRoutine) {
      walks[i].emplace(graph.nodes[i].spec);
    }
  }
  const std::vector<FusionGroup> groups = find_fusion_groups(graph, walks);
  const std::vector<bool> stored = find_stored(graph, groups);

  Schedule schedule{.values = graph.values, .outputs = graph.outputs};
  for (const FusionGroup& group : groups) {
    if (const Graph::Node& node = graph.nodes[group.nodes[0]];
        node.kind() == OpKind::kRoutine) {
      schedule.tasks.push_back(routine_task(node));
      continue;
    }
    KernelTask task(group.loops);
    for (int index : group.nodes) {
      const Graph::Node& node = graph.nodes[index];
      task.add(node, walks[index].value(), stored[node.output().value]);
    }
    schedule.tasks.push_back(std::move(task).finish());
  }
  return schedule;
}

}  // namespace tandem::internal::compiler
