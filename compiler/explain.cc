// What `explain()` and `to_dot()` print.
#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "compiler/record/compiled_function.h"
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

std::string describe_input(const TapeForm& form, int index) {
  const TensorNote& note = form.inputs[index];
  return StrCat("input ", index, ": ", describe(note), ", ",
                note.op == "leaf" ? "a leaf" : StrCat("from ", note.op),
                note.argument < 0 ? "" : StrCat(", argument ", note.argument));
}

std::string describe_output(const TapeForm& form, size_t index) {
  const TensorNote& note = form.outputs[index].note;
  return StrCat("output ", index, ": ", describe(note), ", from ", note.op);
}

bool is_detached(const TapeForm& form, int input) {
  return !std::ranges::binary_search(form.edges, input);
}

std::string title_of(const CallReport& call, size_t index) {
  return call.forms.size() == 1
             ? "FusedNode of the last call"
             : StrCat("FusedNode ", index + 1, " of the last call");
}

std::string describe(const BackwardPlan& plan, const TapeForm& form) {
  std::vector<std::string> outputs;
  for (const int member : std::views::reverse(plan.outputs)) {
    const auto output =
        std::ranges::find(form.outputs, member, &TapeForm::Output::member);
    outputs.push_back(output != form.outputs.end()
                          ? StrCat("output ", output - form.outputs.begin())
                          : "an unlisted tensor");
  }
  outputs.erase(std::ranges::unique(outputs).begin(), outputs.end());
  std::vector<int> slots;
  slots.reserve(plan.slots.size());
  for (const BackwardPlan::Slot& slot : plan.slots) {
    slots.push_back(slot.input);
  }
  std::ranges::sort(slots);
  const std::string start =
      StrCat("backward plan from ", absl::StrJoin(outputs, ", "), ": ");
  if (plan.excerpt.obstacle != nullptr) {
    return StrCat(start, "none, as ", plan.excerpt.obstacle);
  }
  return StrCat(start, counted(plan.excerpt.ops, "op"), " for ",
                counted(std::ssize(plan.ran), "rule"),
                plan.recomputed.empty()
                    ? ""
                    : " and " + counted(std::ssize(plan.recomputed),
                                        "recomputed function"),
                slots.empty() ? ", with no slots" : ", with slots for inputs ",
                absl::StrJoin(slots, ", "));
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
  if (!task.stages.empty()) {
    std::string text = task.rows > 1
                           ? StrCat("row by row, for ", task.rows, " rows:")
                           : "together:";
    for (const Task& stage : task.stages) {
      StrAppend(&text, "\n    ", describe(stage));
    }
    return text;
  }
  const auto op = [](std::string* out, Op op) {
    StrAppend(out, info(op).name);
  };
  const auto shape = [](std::string* out, const Task::Output& output) {
    StrAppend(out, concat(output.shape));
  };
  return StrCat(absl::StrJoin(task.ops, " ", op), " -> ",
                absl::StrJoin(task.outputs, ", ", shape));
}

void explain_outcomes(const PlanCache& cache, std::string& text) {
  std::string work;
  for (const auto& [outcome, count] : cache.outcomes()) {
    if (outcome.first != work) {
      work = outcome.first;
      StrAppend(&text, "\n", work, "\n");
    }
    StrAppend(&text, "  ", count,
              outcome.second.empty() ? " spliced in from the cache"
                                     : " recorded op by op: ",
              outcome.second, "\n");
  }
}

void explain_node(const TapeForm& form, CompiledFunction& compiled,
                  std::string& text) {
  for (int i = 0; i < std::ssize(form.inputs); ++i) {
    StrAppend(&text, "  ", describe_input(form, i),
              is_detached(form, i)
                  ? " -- detached: no output has a gradient for it"
                  : "",
              "\n");
  }
  StrAppend(&text, "  edges to inputs ", absl::StrJoin(form.edges, ", "), "\n");
  if (form.unlisted_outputs > 0) {
    StrAppend(
        &text, "  ",
        counted(static_cast<int64_t>(form.unlisted_outputs), "earlier output"),
        ", and then:\n");
  }
  for (size_t i = 0; i < form.outputs.size(); ++i) {
    StrAppend(&text, "  ", describe_output(form, i), " -- reaches inputs ",
              absl::StrJoin(form.outputs[i].inputs, ", "), "\n");
  }
  for (const TensorNote& saved : form.saved) {
    StrAppend(&text, "  ", describe_saved(saved), "\n");
  }
  for (const std::string& name :
       std::set(form.impure.begin(), form.impure.end())) {
    StrAppend(&text, "  custom function ", name,
              " -- a pass through it runs every rule\n");
  }
  for (const auto& plan : compiled.backward_plans().values()) {
    if (plan->form == form.serial) {
      StrAppend(&text, "  ", describe(*plan, form), "\n");
    }
  }
}

void explain_history(CompiledFunction& compiled, std::string& text) {
  const CallReport call = compiled.last_call();
  for (size_t i = 0; i < call.forms.size(); ++i) {
    StrAppend(&text, "\n", title_of(call, i), "\n");
    explain_node(*call.forms[i], compiled, text);
  }
  if (call.unlisted_forms > 0) {
    StrAppend(&text, "\nAnd ", counted(call.unlisted_forms, "later FusedNode"),
              "\n");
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
    add_node(dot, id, describe(task),
             task.is_routine() ? ", style=filled" : "");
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

void draw_node(const CallReport& call, size_t number, std::string& dot) {
  const TapeForm& form = *call.forms[number];
  const auto id = [&](const char* kind, size_t index) {
    return StrCat(number == 0 ? "" : StrCat("node", number, "_"), kind, index);
  };
  StrAppend(&dot, "  subgraph cluster_history", number,
            " {\n    label=", quoted(title_of(call, number)), ";\n");
  for (int i = 0; i < std::ssize(form.inputs); ++i) {
    const bool detached = is_detached(form, i);
    add_node(dot, id("input", i),
             StrCat(describe_input(form, i), detached ? "\ndetached" : ""),
             detached ? ", style=dashed" : "");
  }
  for (size_t i = 0; i < form.outputs.size(); ++i) {
    add_node(dot, id("output", i), describe_output(form, i));
    for (int input : form.outputs[i].inputs) {
      StrAppend(&dot, "    ", id("output", i), " -> ", id("input", input),
                ";\n");
    }
  }
  for (size_t i = 0; i < form.saved.size(); ++i) {
    add_node(dot, id("saved", i), describe_saved(form.saved[i]),
             ", shape=note");
  }
  dot += "  }\n";
}

}  // namespace

std::string explain(CompiledFunction& compiled) {
  const CompileStats stats = compiled.cache().stats();
  std::string text = StrCat(counted(stats.calls, "call"), ", ",
                            counted(stats.compilations, "compilation"), ", ",
                            counted(stats.graph_breaks, "graph break"), "\n");
  for (const auto& [reason, count] : compiled.cache().breaks()) {
    StrAppend(&text, "  ", describe_break(reason, count), "\n");
  }
  if (!compiled.enabled()) {
    text += "  All ran eagerly: compiling is not enabled\n";
  } else if (const int64_t count = compiled.eager_calls(); count > 0) {
    StrAppend(&text, "  ", counted(count, "call"),
              " ran eagerly, because plans were not repeating\n");
  }
  explain_outcomes(compiled.cache(), text);
  explain_history(compiled, text);
  for (const std::shared_ptr<const Plan>& plan : compiled.cache().plans()) {
    StrAppend(&text, "\n", describe(*plan), "\n");
    for (const Task& task : plan->schedule().tasks) {
      StrAppend(&text, "  ", describe(task), "\n");
    }
  }
  return text;
}

std::string to_dot(CompiledFunction& compiled) {
  std::string dot = "strict digraph compiled {\n  node [shape=box];\n";
  size_t number = 0;
  for (const auto& [reason, count] : compiled.cache().breaks()) {
    add_node(dot, StrCat("break", number++), describe_break(reason, count),
             ", shape=octagon");
  }
  const CallReport call = compiled.last_call();
  for (size_t i = 0; i < call.forms.size(); ++i) {
    draw_node(call, i, dot);
  }
  for (const std::shared_ptr<const Plan>& plan : compiled.cache().plans()) {
    draw_plan(*plan, number++, dot);
  }
  return dot + "}\n";
}

}  // namespace tandem::internal::compiler
