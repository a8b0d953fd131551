// Runs the step in tour.md through each stage, and checks that the page shows
// what comes out. A failure prints the block to paste into the page.
#include <algorithm>
#include <fstream>
#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "autograd/tape/node_group.h"
#include "autograd/tape/tracking.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/test_graphs.h"
#include "gtest/gtest.h"
#include "tandem.h"
#include "tensor/fail.h"

// The page's C++ block.
#include "docs/tour_step.inc"

namespace tandem::internal::compiler {
namespace {

// Lists the tape's nodes as they are made, each with its edges.
class TapePrinter final : public TapeWatcher {
 public:
  void name_leaf(const Tensor& leaf, const std::string& name) {
    leaves_.push_back(track(leaf));
    names_[leaves_.back().node->sequence] = name;
  }

  void on_node(const std::shared_ptr<Node>& node) override {
    const std::string name = concat("#", names_.size() - leaves_.size());
    names_[node->sequence] = name;
    text_ += concat(name, " ", node->name, " ->");
    for (const Edge& edge : node->inputs) {
      text_ += " " + (edge ? names_.at(edge.node->sequence) : "none");
    }
    text_ += "\n";
  }

  void on_use(const Edge& /*history*/) override {}

  const std::string& text() const { return text_; }

 private:
  std::vector<Edge> leaves_;
  std::map<uint64_t, std::string> names_;
  std::string text_;
};

std::string print(const ValueRef& ref) {
  return ref.is_array() ? concat("%", ref.value) : concat("$", ref.immediate);
}

std::string print(const Task& task) {
  std::string text = task.is_routine() ? "routine" : "kernel ";
  for (const Op op : task.ops) {
    text += concat(" ", info(op).name);
  }
  text += "\n    reads";
  for (const ValueRef& input : task.inputs) {
    text += " " + print(input);
  }
  text += ", writes";
  for (const Task::Output& output : task.outputs) {
    text += " " + print(output.ref);
    text +=
        output.reuses == kNone ? "" : concat(" (over %", output.reuses, ")");
  }
  text += task.releases.empty() ? "" : ", releases";
  for (const int value : task.releases) {
    text += concat(" %", value);
  }
  return text + "\n";
}

std::string print(const Schedule& schedule) {
  std::string text;
  for (const Task& task : schedule.tasks) {
    text += print(task);
  }
  return text;
}

std::string print(Kernel::Ref ref) {
  return concat(ref.is_input ? "in" : "t", ref.index);
}

std::string print(const Kernel& kernel) {
  std::string text = concat("loops ", kernel.loops, "\n");
  for (size_t i = 0; i < kernel.inputs.size(); ++i) {
    const Kernel::Input& input = kernel.inputs[i];
    text += concat("  in", i, " = ");
    text +=
        input.source == Kernel::Source::kScalar
            ? "scalar\n"
            : concat(input.source == Kernel::Source::kArray ? "load" : "index",
                     " with strides ", input.strides, "\n");
  }
  for (size_t i = 0; i < kernel.instructions.size(); ++i) {
    text += concat("  t", i, " = ", info(kernel.instructions[i].op).name);
    for (const Kernel::Ref operand : kernel.instructions[i].operands) {
      text += " " + print(operand);
    }
    text += "\n";
  }
  for (const Kernel::Output& output : kernel.outputs) {
    text += concat("  ",
                   output.op == Op::kCopy ? "store" : info(output.op).name, " ",
                   print(output.value), " with strides ", output.strides, "\n");
  }
  return text;
}

void expect_on_page(const std::string& output) {
  std::ostringstream page;
  page << std::ifstream("docs/tour.md").rdbuf();
  const std::string block = "```text\n" + output + "```\n";
  EXPECT_NE(page.str().find(block), std::string::npos)
      << "docs/tour.md lacks this block:\n"
      << block;
}

struct Tour : testing::Test {
  Graph recording() {
    return record([&] {
      gan_step(g, d, real);
      return Tensors{};
    });
  }

  Schedule schedule() { return optimize(recording(), /*tuning=*/false); }

  Tensor g = ones({4}, {.requires_grad = true});
  Tensor d = ones({4, 1}, {.requires_grad = true});
  Tensor real = ones({8, 4});
};

TEST_F(Tour, ShowsTheTape) {
  TapePrinter tape;
  tape.name_leaf(g, "g");
  tape.name_leaf(d, "d");
  const WatcherScope watching(&tape);
  gan_step(g, d, real);
  expect_on_page(tape.text());
}

TEST_F(Tour, ShowsTheRecording) {
  expect_on_page(to_string(recording()) + "\n");
}

TEST_F(Tour, ShowsTheGraphAfterThePasses) {
  const Graph graph = eliminate_common_subexpressions(
      eliminate_dead_code(settle_before_checks(recording())));
  expect_on_page(to_string(graph) + "\n");
  // `optimize` does not hand out its graph, so the passes above must match it.
  EXPECT_EQ(print(plan_memory(fuse(graph))), print(schedule()));
}

TEST_F(Tour, ShowsTheSchedule) { expect_on_page(print(schedule())); }

TEST_F(Tour, ShowsTheKernelThatSums) {
  const std::vector<Task> tasks = schedule().tasks;
  const auto task = std::ranges::find_if(tasks, [](const Task& task) {
    return std::ranges::count(task.ops, Op::kSum) > 0;
  });
  ASSERT_NE(task, tasks.end());
  expect_on_page(print(task->kernel.value_or(Kernel{})));
}

TEST_F(Tour, ShowsWhatExplainPrints) {
  auto step = compile(gan_step);
  step(g, d, real);
  step(g, d, real);
  expect_on_page(step.explain());
}

}  // namespace
}  // namespace tandem::internal::compiler
