#include "compiler/passes/plan_memory.h"

#include <algorithm>
#include <span>
#include <utility>

namespace tandem::internal::compiler {
namespace {

bool is_read_after(const Kernel& kernel, Kernel::Ref input,
                   Kernel::Ref result) {
  const auto later = std::span(kernel.instructions)
                         .subspan(result.is_input ? 0 : result.index + 1);
  return std::ranges::count(kernel.outputs, input, &Kernel::Output::value) >
             0 ||
         std::ranges::any_of(
             later, [&](const Kernel::Instruction& instruction) {
               return std::ranges::count(instruction.operands, input) > 0;
             });
}

// The condition in kernel.h, for every read that the kernel makes of `value`.
bool can_overwrite(const Task& task, const Kernel& kernel, size_t index,
                   int value) {
  const Kernel::Output& output = kernel.outputs[index];
  auto ref = task.inputs.begin();
  for (int i = 0; i < std::ssize(kernel.inputs); ++i) {
    if (kernel.inputs[i].source == Kernel::Source::kIndex) {
      continue;
    }
    if (ref->value == value &&
        (ref->immediate != task.outputs[index].ref.immediate ||
         kernel.inputs[i].strides != output.strides ||
         is_read_after(kernel, {true, i}, output.value))) {
      return false;
    }
    ++ref;
  }
  return output.op == Op::kCopy;
}

void reuse_dying_values(const std::vector<Value>& values, const Kernel& kernel,
                        Task& task) {
  // One that this very task makes has no buffer yet.
  std::vector<int> free = task.releases;
  for (const Task::Output& output : task.outputs) {
    std::erase(free, output.ref.value);
  }
  const auto claim = [&](size_t index, auto suits) {
    Task::Output& output = task.outputs[index];
    const auto found = std::ranges::find_if(free, [&](int value) {
      return suits(value) && can_overwrite(task, kernel, index, value);
    });
    if (output.reuses == kNone && found != free.end()) {
      output.reuses = *found;
      free.erase(found);
    }
  };
  // Storages get their own buffers back first, so that parameters stay put.
  // Bases are copied before the kernel starts, so sharing one is safe.
  for (bool any_storage : {false, true}) {
    for (size_t i = 0; i < task.outputs.size(); ++i) {
      const Task::Output& output = task.outputs[i];
      const Value& result = values[output.ref.value];
      claim(i, [&](int value) {
        if (!output.ref.is_whole()) {
          return value == output.base;
        }
        return values[value].size == result.size &&
               values[value].bytes() == result.bytes() &&
               (any_storage || values[value].storage == result.storage);
      });
    }
  }
}

// A routine that writes part of a value, and does not read it, does so in
// place.
void reuse_base(Task& task) {
  Task::Output& output = task.outputs[0];
  if (std::ranges::count(task.releases, output.base) > 0 &&
      std::ranges::count(task.inputs, output.base, &ValueRef::value) == 0) {
    output.reuses = output.base;
  }
}

// For each stored value of a surviving storage, the one that it takes over
// from. A storage's values are numbered in the program's order.
std::vector<int> find_superseded(const Schedule& schedule) {
  const std::vector<bool> survives =
      surviving_storages(schedule.values, schedule.outputs);
  std::vector<int> latest(schedule.values.size(), kNone);  // By storage.
  for (int value = 0; value < std::ssize(latest); ++value) {
    latest[value] = schedule.values[value].is_input ? value : kNone;
  }
  std::vector<int> superseded(schedule.values.size(), kNone);
  for (const Task& task : schedule.tasks) {
    for (const Task::Output& output : task.outputs) {
      const int value = output.ref.value;
      const int storage = schedule.values[value].storage;
      if (survives[storage] && value > latest[storage]) {
        superseded[value] = std::exchange(latest[storage], value);
      }
    }
  }
  return superseded;
}

}  // namespace

Schedule plan_memory(Schedule schedule) {
  const std::vector<int> superseded = find_superseded(schedule);
  std::vector<bool> needed(schedule.values.size());
  for (int value : schedule.outputs) {
    needed[value] = true;
  }
  for (auto task = schedule.tasks.rbegin(); task != schedule.tasks.rend();
       ++task) {
    const auto release = [&](int value) {
      if (value != kNone && !needed[value]) {
        needed[value] = true;
        task->releases.push_back(value);
      }
    };
    for (const ValueRef& input : task->inputs) {
      release(input.value);
    }
    for (const Task::Output& output : task->outputs) {
      release(output.base);
      release(superseded[output.ref.value]);
    }
    if (task->kernel) {
      reuse_dying_values(schedule.values, *task->kernel, *task);
    } else {
      reuse_base(*task);
    }
    for (const Task::Output& output : task->outputs) {
      release(output.ref.value);
    }
  }
  for (int value = 0; value < std::ssize(needed); ++value) {
    if (!needed[value]) {
      schedule.unused.push_back(value);
    }
  }
  return schedule;
}

}  // namespace tandem::internal::compiler
