#include "compiler/passes/fusion_groups.h"

#include <algorithm>
#include <utility>

namespace tandem::internal::compiler {
namespace {

// Bounds a kernel's working set, and keeps compile time linear.
constexpr size_t kMaxNodes = 96;
constexpr size_t kMaxLargeInputs = 12;
// Copying this many elements costs less than another launch.
constexpr int64_t kNegligibleCopy = 1024;

class Grouper {
 public:
  Grouper(const Graph& graph, const std::vector<std::optional<Walks>>& walks)
      : graph_(graph),
        walks_(walks),
        producers_(graph.producers()),
        last_reader_(graph.values.size(), kNone),
        readers_(graph.values.size()),
        group_of_(graph.nodes.size()),
        groups_(graph.nodes.size()) {}

  std::vector<FusionGroup> run() && {
    for (int i = 0; i < std::ssize(graph_.nodes); ++i) {
      group_of_[i] = i;
      groups_[i].nodes = {i};
      keep_write_in_place(graph_.nodes[i]);
      graph_.nodes[i].for_each_dependency(
          [&](int value) { readers_[value].push_back(i); });
      if (const std::optional<Walks>& walks = walks_[i]) {
        add_fusible(i, *walks);
      } else {
        graph_.nodes[i].for_each_dependency([&](int value) { close(value); });
        last_routine_ = i;
      }
    }
    std::vector<FusionGroup> result;
    for (Group& group : groups_) {
      if (!group.nodes.empty()) {
        std::ranges::sort(group.nodes);
        result.push_back({std::move(group.nodes), group.loops});
      }
    }
    return result;
  }

 private:
  // A group is kept at the index of its last node.
  struct Group {
    std::vector<int> nodes;
    Shape loops;
    std::vector<int> large_inputs;  // Full-size values read from memory.
    bool open = false;
    bool sums_doubles = false;
    bool writes_part = false;
  };

  void close(int value) {
    if (producers_[value] != kNone) {
      groups_[group_of_[producers_[value]]].open = false;
    }
  }

  // A write to a small part of a value must come after the kernels that read
  // the value, or it would have to copy all the rest.
  void keep_write_in_place(const Graph::Node& node) {
    if (node.base == kNone) {
      return;
    }
    const OpSpec& spec = node.spec;
    const int64_t written = numel(
        (node.effect() == Effect::kScatters ? spec.inputs[0] : spec.output())
            .layout.shape);
    if (graph_.values[node.base].size - written >
        std::max(written, kNegligibleCopy)) {
      for (int reader : readers_[node.base]) {
        groups_[group_of_[reader]].open = false;
      }
    }
  }

  // Whether the reader can take each element straight from its producer.
  bool can_forward(const ValueRef& ref, const Layout& walk) const {
    const int producer = producers_[ref.value];
    if (producer == kNone || !ref.is_whole()) {
      return false;
    }
    const Graph::Node& node = graph_.nodes[producer];
    const std::optional<Walks>& walks = walks_[producer];
    return walks && node.kind() != OpKind::kReduction &&
           node.output().is_whole() && walks->output == walk;
  }

  void add_fusible(int index, const Walks& walks) {
    const Graph::Node& node = graph_.nodes[index];
    Group& group = groups_[index];
    group.loops = walks.loops;
    group.open = true;
    group.sums_doubles =
        node.spec.op == Op::kSum && node.spec.dtype == DType::kFloat64;
    if (node.base != kNone) {
      close(node.base);
      group.writes_part = true;
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueRef& input = node.inputs[i];
      if (input.is_array() && !can_forward(input, walks.inputs[i])) {
        close(input.value);
      }
    }
    std::vector<int> large_inputs;
    for (const ValueRef& input : node.inputs) {
      if (!input.is_array()) {
        continue;
      }
      const int producer = producers_[input.value];
      if (producer == kNone || !absorb(index, group_of_[producer])) {
        close(input.value);
        if (graph_.values[input.value].size >= numel(walks.loops)) {
          large_inputs.push_back(input.value);
        }
      }
    }
    // Horizontal fusion: join nodes that read the same large input. Skip groups
    // that write part of a value: those are usually steps of a loop, and the
    // next step has to wait for them.
    for (int value : large_inputs) {
      const int reader = std::exchange(last_reader_[value], index);
      if (reader > last_routine_ && !groups_[group_of_[reader]].writes_part) {
        absorb(index, group_of_[reader]);
      }
    }
    add_large_inputs(group, large_inputs);
  }

  // Merges group `from` into `into` if legal and profitable; returns success.
  bool absorb(int into, int from) {
    Group& target = groups_[into];
    Group& source = groups_[from];
    if (into == from || !source.open) {
      return into == from;
    }
    // Joining delays the source, and with it the release of its inputs. So do
    // not fuse across a matmul or convolution if that keeps two inputs alive in
    // place of one result.
    const bool hoards = from < last_routine_ && source.large_inputs.size() > 1;
    const std::optional<Shape> loops = common_loops(target.loops, source.loops);
    // Splitting the loops changes the order of a sum. Narrower types accumulate
    // with bits to spare, which hides that; a float64 sum has none.
    const auto rounds_otherwise = [&](const Group& group) {
      return group.sums_doubles && *loops != group.loops;
    };
    if (!loops || hoards || rounds_otherwise(target) ||
        rounds_otherwise(source) ||
        target.nodes.size() + source.nodes.size() > kMaxNodes ||
        target.large_inputs.size() + source.large_inputs.size() >
            kMaxLargeInputs) {
      return false;
    }
    target.loops = *loops;
    target.sums_doubles |= source.sums_doubles;
    target.writes_part |= source.writes_part;
    for (int node : source.nodes) {
      group_of_[node] = into;
      target.nodes.push_back(node);
    }
    add_large_inputs(target, source.large_inputs);
    source = {};
    return true;
  }

  static void add_large_inputs(Group& group, const std::vector<int>& values) {
    for (int value : values) {
      if (std::ranges::find(group.large_inputs, value) ==
          group.large_inputs.end()) {
        group.large_inputs.push_back(value);
      }
    }
  }

  const Graph& graph_;
  const std::vector<std::optional<Walks>>& walks_;
  const std::vector<int> producers_;
  std::vector<int> last_reader_;           // Of each large input.
  std::vector<std::vector<int>> readers_;  // Of each value, so far.
  std::vector<int> group_of_;
  std::vector<Group> groups_;
  int last_routine_ = kNone;
};

}  // namespace

std::vector<FusionGroup> find_fusion_groups(
    const Graph& graph, const std::vector<std::optional<Walks>>& walks) {
  return Grouper(graph, walks).run();
}

}  // namespace tandem::internal::compiler
