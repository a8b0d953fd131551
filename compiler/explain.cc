#include "compiler/explain.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tensor/fail.h"

namespace tandem::internal::compiler {
namespace {

using absl::StrAppend;
using absl::StrCat;

std::string counted(int64_t count, const char* noun) {
  return StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string describe(const TensorNote& note) {
  return concat(note.dtype, " ", note.shape);
}

std::string describe_input(const CallReport& call, int index) {
  const TensorNote& note = call.inputs[index];
  return StrCat("input ", index, ": ", describe(note), ", ",
                note.op == "leaf" ? "a leaf" : StrCat("from ", note.op),
                note.argument < 0 ? "" : StrCat(", argument ", note.argument));
}

std::string describe_output(const CallReport& call, size_t index) {
  const TensorNote& note = call.outputs[index];
  return StrCat("output ", call.outputs.size() - 1 - index, ": ",
                describe(note), ", from ", note.op);
}

std::string describe_saved(const TensorNote& note) {
  return StrCat("saved by ", note.op, ": ", describe(note));
}

std::string describe_break(const std::string& reason, int64_t count) {
  return StrCat(counted(count, "graph break"), " for ", reason);
}

std::string describe(const Plan& plan) {
  return StrCat("Plan of a ", plan.origin(), ": ",
                counted(static_cast<int64_t>(plan.recorded_ops()), "op"),
                " in ", counted(std::ssize(plan.schedule().tasks), "kernel"));
}

std::string describe(const Task& task) {
  const auto op = [](std::string* out, Op op) {
    StrAppend(out, info(op).name);
  };
  const auto shape = [](std::string* out, const Task::Output& output) {
    StrAppend(out, concat(output.shape));
  };
  return StrCat(absl::StrJoin(task.ops, " ", op), " -> ",
                absl::StrJoin(task.outputs, ", ", shape));
}

void explain_history(const CallReport& call, std::string& text) {
  const Boundary& boundary = call.boundary;
  if (call.inputs.empty()) {
    return;
  }
  text += call.outputs.empty()
              ? "\nThe last call left no history, so there is no FusedNode\n"
              : "\nFusedNode of the last call\n";
  for (int i = 0; i < std::ssize(call.inputs); ++i) {
    StrAppend(&text, "  ", describe_input(call, i),
              std::ranges::binary_search(boundary.detached, i)
                  ? " -- detached: no output has a gradient for it"
                  : "",
              "\n");
  }
  for (size_t i = call.outputs.size(); i-- > 0;) {
    StrAppend(&text, "  ", describe_output(call, i), " -- reaches inputs ",
              absl::StrJoin(boundary.outputs[i].inputs, ", "), "\n");
  }
  if (boundary.unlisted_outputs > 0) {
    StrAppend(&text, "  and ",
              counted(boundary.unlisted_outputs, "earlier output"), "\n");
  }
  for (const TensorNote& saved : call.saved) {
    StrAppend(&text, "  ", describe_saved(saved), "\n");
  }
}

// The names of custom functions are the user's text.
std::string quoted(const std::string& text) {
  return StrCat(
      "\"",
      absl::StrReplaceAll(
          text,
          {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}, {"\n", "\\n"}}),
      "\"");
}

void add_node(std::string& dot, const std::string& id, const std::string& label,
              const char* style = "") {
  StrAppend(&dot, "    ", id, " [label=", quoted(label), style, "];\n");
}

void draw_plan(const Plan& plan, size_t number, std::string& dot) {
  StrAppend(&dot, "  subgraph cluster_plan", number,
            " {\n    label=", quoted(describe(plan)), ";\n");
  std::map<int, std::string> producers;
  size_t index = 0;
  for (const Task& task : plan.schedule().tasks) {
    const std::string id = StrCat("plan", number, "_", index++);
    add_node(dot, id, describe(task), task.kernel ? "" : ", style=filled");
    const auto connect = [&](int value) {
      if (const auto found = producers.find(value); found != producers.end()) {
        StrAppend(&dot, "    ", found->second, " -> ", id, ";\n");
      }
    };
    for (const ValueRef& input : task.inputs) {
      connect(input.value);
    }
    for (const Task::Output& output : task.outputs) {
      connect(output.base);
      producers[output.ref.value] = id;
    }
  }
  dot += "  }\n";
}

void draw_history(const CallReport& call, std::string& dot) {
  dot +=
      "  subgraph cluster_history {\n    label=\"FusedNode of the last "
      "call\";\n";
  for (int i = 0; i < std::ssize(call.inputs); ++i) {
    const bool detached = std::ranges::binary_search(call.boundary.detached, i);
    add_node(dot, StrCat("input", i),
             StrCat(describe_input(call, i), detached ? "\ndetached" : ""),
             detached ? ", style=dashed" : "");
  }
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    add_node(dot, StrCat("output", i), describe_output(call, i));
    for (int input : call.boundary.outputs[i].inputs) {
      StrAppend(&dot, "    output", i, " -> input", input, ";\n");
    }
  }
  for (size_t i = 0; i < call.saved.size(); ++i) {
    add_node(dot, StrCat("saved", i), describe_saved(call.saved[i]),
             ", shape=note");
  }
  dot += "  }\n";
}

}  // namespace

std::string explain(const CompiledFunction& compiled) {
  const CompileStats stats = compiled.cache().stats();
  std::string text = StrCat(counted(stats.calls, "call"), ", ",
                            counted(stats.compilations, "compilation"), ", ",
                            counted(stats.graph_breaks, "graph break"), "\n");
  for (const auto& [reason, count] : compiled.cache().breaks()) {
    StrAppend(&text, "  ", describe_break(reason, count), "\n");
  }
  explain_history(compiled.last_call(), text);
  for (const std::shared_ptr<const Plan>& plan : compiled.cache().plans()) {
    StrAppend(&text, "\n", describe(*plan), "\n");
    for (const Task& task : plan->schedule().tasks) {
      StrAppend(&text, "  ", describe(task), "\n");
    }
  }
  return text;
}

std::string to_dot(const CompiledFunction& compiled) {
  std::string dot = "strict digraph compiled {\n  node [shape=box];\n";
  size_t number = 0;
  for (const auto& [reason, count] : compiled.cache().breaks()) {
    add_node(dot, StrCat("break", number++), describe_break(reason, count),
             ", shape=octagon");
  }
  draw_history(compiled.last_call(), dot);
  for (const std::shared_ptr<const Plan>& plan : compiled.cache().plans()) {
    draw_plan(*plan, number++, dot);
  }
  return dot + "}\n";
}

}  // namespace tandem::internal::compiler
