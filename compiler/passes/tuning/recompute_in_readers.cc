#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/passes/tuning/stages.h"
#include "compiler/passes/tuning/tuning.h"

namespace tandem::internal::compiler {
namespace {

// Builds a kernel's task out of parts of others that have the same loops.
class KernelSplicer {
 public:
  struct Replacement {
    int input;
    Kernel::Ref value;
  };

  explicit KernelSplicer(const Shape& loops) { kernel_.loops = loops; }

  // Appends the work that `wanted` need, and returns their new names.
  std::vector<Kernel::Ref> copy(const Task& task, const Kernel& from,
                                std::vector<Kernel::Ref> wanted,
                                std::optional<Replacement> replacement = {}) {
    // For each input and each instruction: its new name, if it is needed.
    std::vector<std::optional<Kernel::Ref>> inputs(from.inputs.size()),
        instructions(from.instructions.size());
    const auto name = [&](Kernel::Ref ref) -> std::optional<Kernel::Ref>& {
      return (ref.is_input ? inputs : instructions)[ref.index];
    };
    const auto need = [&](Kernel::Ref ref) { name(ref) = ref; };
    const auto rename = [&](Kernel::Ref& ref) { ref = name(ref).value(); };
    std::ranges::for_each(wanted, need);
    for (size_t i = instructions.size(); i-- > 0;) {
      if (instructions[i]) {
        std::ranges::for_each(from.instructions[i].operands, need);
      }
    }
    std::vector<ValueRef> refs(inputs.size());
    for_each_read(task, from, [&](ValueRef ref, int i) { refs[i] = ref; });
    for (int i = 0; i < std::ssize(inputs); ++i) {
      if (inputs[i]) {
        inputs[i] = replacement && replacement->input == i
                        ? replacement->value
                        : add_input(from.inputs[i], refs[i]);
      }
    }
    for (size_t i = 0; i < instructions.size(); ++i) {
      if (instructions[i]) {
        instructions[i] = {false, static_cast<int>(cost())};
        std::ranges::for_each(
            kernel_.instructions.emplace_back(from.instructions[i]).operands,
            rename);
      }
    }
    std::ranges::for_each(wanted, rename);
    return wanted;
  }

  // Appends the work of `task`, and returns that task with the new kernel.
  Task finish(Task task, const Kernel& from,
              std::optional<Replacement> replacement = {}) && {
    kernel_.outputs = from.outputs;
    std::vector<Kernel::Ref> results;
    results.reserve(from.outputs.size());
    for (const Kernel::Output& output : from.outputs) {
      results.push_back(output.value);
    }
    results = copy(task, from, results, replacement);
    for (size_t i = 0; i < results.size(); ++i) {
      kernel_.outputs[i].value = results[i];
    }
    std::erase(refs_, ValueRef{});
    task.inputs = std::move(refs_);
    task.ops.clear();
    for (const Kernel::Instruction& instruction : kernel_.instructions) {
      task.ops.push_back(instruction.op);
    }
    for (const Kernel::Output& output : kernel_.outputs) {
      task.ops.push_back(output.op);
    }
    std::erase(task.ops, Op::kCopy);
    task.ops.resize(std::max<size_t>(task.ops.size(), 1), Op::kCopy);
    task.kernel = std::move(kernel_);
    return task;
  }

  int64_t cost() const { return std::ssize(kernel_.instructions); }

 private:
  Kernel::Ref add_input(const Kernel::Input& input, ValueRef ref) {
    int i = 0;
    while (i < std::ssize(refs_) &&
           (refs_[i] != ref || kernel_.inputs[i].strides != input.strides)) {
      ++i;
    }
    if (i == std::ssize(refs_)) {
      kernel_.inputs.push_back(input);
      refs_.push_back(ref);
    }
    return {true, i};
  }

  Kernel kernel_;
  std::vector<ValueRef> refs_;  // For each input; empty for an index.
};

class Recomputer {
 public:
  Recomputer(Schedule& schedule, LimitsOf limits)
      : tasks_(schedule.tasks),
        values_(schedule.values),
        limits_(limits),
        survives_(surviving_storages(values_, schedule.outputs)),
        producers_(values_.size(), kNone),
        readers_(values_.size()),
        latest_(values_.size(), kNone) {
    for (const Task& task : tasks_) {
      count_reads(task, 1);
    }
  }

  void run() {
    for (int i = 0; i < std::ssize(tasks_); ++i) {
      while (spare_a_read(tasks_[i])) {
      }
      for (const Task::Output& output : tasks_[i].outputs) {
        producers_[output.ref.value] = i;
        latest_[values_[output.ref.value].storage] = output.ref.value;
      }
    }
    std::erase_if(tasks_,
                  [](const Task& task) { return task.outputs.empty(); });
  }

 private:
  bool spare_a_read(Task& reader) {
    if (!reader.kernel) {
      return false;
    }
    std::optional<Task> better;
    int spared = kNone;
    const Kernel& kernel = *reader.kernel;
    for_each_read(reader, kernel, [&](const ValueRef& ref, int input) {
      if (!better && ref.is_whole() && producers_[ref.value] != kNone) {
        better = recomputing(reader, kernel, input, ref.value);
        spared = ref.value;
      }
    });
    if (!better) {
      return false;
    }
    replace(reader, *std::move(better));
    if (readers_[spared] == 0 && !survives_[values_[spared].storage]) {
      drop_store(tasks_[producers_[spared]], spared);
    }
    return true;
  }

  // `reader`, but computing `value` in place of loading it, if that pays.
  std::optional<Task> recomputing(const Task& reader, const Kernel& kernel,
                                  int input, int value) const {
    const Task& producer = tasks_[producers_[value]];
    const int64_t bytes = values_[value].bytes();
    const DeviceLimits& limits = limits_(values_[value].device);
    if (limits.max_recomputing_instructions == 0 || !producer.kernel ||
        producer.kernel->loops != kernel.loops ||
        bytes < limits.min_uncached_bytes) {
      return std::nullopt;
    }
    const size_t index = output_index(producer, value);
    const auto& [op, result, strides] = producer.kernel->outputs[index];
    if (op != Op::kCopy || strides != kernel.inputs[input].strides ||
        !producer.outputs[index].ref.is_whole()) {
      return std::nullopt;
    }
    KernelSplicer splicer(kernel.loops);
    const Kernel::Ref computed =
        splicer.copy(producer, *producer.kernel, {result})[0];
    Task joined =
        std::move(splicer).finish(reader, kernel, {{input, computed}});

    const std::vector<int> before = values_read(reader);
    const std::vector<int> after = values_read(joined);
    int64_t added = 0;
    for (const int read : after) {
      if (values_[read].bytes() < limits.min_uncached_bytes ||
          std::ranges::binary_search(before, read)) {
        continue;
      }
      // The write that has replaced it could no longer be in place.
      if (const int latest = latest_[values_[read].storage];
          latest != kNone && latest != read) {
        return std::nullopt;
      }
      added += values_[read].bytes();
    }
    const bool spares_store =
        readers_[value] == 1 && !survives_[values_[value].storage];
    const bool pays = !std::ranges::binary_search(after, value) &&
                      (added < bytes || (added == bytes && spares_store));
    return pays && std::ssize(joined.kernel.value().instructions) <=
                       limits.max_recomputing_instructions
               ? std::optional(std::move(joined))
               : std::nullopt;
  }

  static size_t output_index(const Task& task, int value) {
    return std::ranges::find(
               task.outputs, value,
               [](const Task::Output& output) { return output.ref.value; }) -
           task.outputs.begin();
  }

  void drop_store(Task& producer, int value) {
    Task rest = producer;
    Kernel kernel = rest.kernel.value();
    const auto index = static_cast<ptrdiff_t>(output_index(rest, value));
    rest.outputs.erase(rest.outputs.begin() + index);
    kernel.outputs.erase(kernel.outputs.begin() + index);
    replace(producer,
            KernelSplicer(kernel.loops).finish(std::move(rest), kernel));
  }

  void replace(Task& task, Task replacement) {
    count_reads(task, -1);
    task = std::move(replacement);
    count_reads(task, 1);
  }

  void count_reads(const Task& task, int change) {
    for (const int value : values_read(task)) {
      readers_[value] += change;
    }
  }

  std::vector<Task>& tasks_;
  const std::vector<Value>& values_;
  LimitsOf limits_;
  const std::vector<bool> survives_;
  std::vector<int> producers_;  // Of the values so far.
  std::vector<int> readers_;    // For each value, how many tasks read it.
  std::vector<int> latest_;     // For each storage that has been written.
};

}  // namespace

Schedule recompute_in_readers(Schedule schedule, LimitsOf limits) {
  Recomputer(schedule, limits).run();
  return schedule;
}

}  // namespace tandem::internal::compiler
