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
bool can_overwrite(const Step& step, const Kernel& kernel, size_t index,
                   int value) {
  const Kernel::Output& output = kernel.outputs[index];
  auto use = step.inputs.begin();
  for (int i = 0; i < std::ssize(kernel.inputs); ++i) {
    if (kernel.inputs[i].source == Kernel::Source::kIndex) {
      continue;
    }
    if (use->value == value &&
        (use->argument != step.outputs[index].use.argument ||
         kernel.inputs[i].strides != output.strides ||
         is_read_after(kernel, {true, i}, output.value))) {
      return false;
    }
    ++use;
  }
  return output.op == Op::kCopy;
}

void reuse_dying_values(const std::vector<Value>& values, const Kernel& kernel,
                        Step& step) {
  // One that this very step makes has no buffer yet.
  std::vector<int> free = step.releases;
  for (const Step::Output& output : step.outputs) {
    std::erase(free, output.use.value);
  }
  const auto claim = [&](size_t index, auto suits) {
    Step::Output& output = step.outputs[index];
    const auto found = std::ranges::find_if(free, [&](int value) {
      return suits(value) && can_overwrite(step, kernel, index, value);
    });
    if (output.reuses == kNone && found != free.end()) {
      output.reuses = *found;
      free.erase(found);
    }
  };
  // Storages get their own buffers back first, so that parameters stay put.
  // Bases are copied before the kernel starts, so sharing one is safe.
  for (bool any_storage : {false, true}) {
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      const Step::Output& output = step.outputs[i];
      const Value& result = values[output.use.value];
      claim(i, [&](int value) {
        if (!output.use.is_whole()) {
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
void reuse_base(Step& step) {
  Step::Output& output = step.outputs[0];
  if (std::ranges::count(step.releases, output.base) > 0 &&
      std::ranges::count(step.inputs, output.base, &Use::value) == 0) {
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
  for (const Step& step : schedule.steps) {
    for (const Step::Output& output : step.outputs) {
      const int value = output.use.value;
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
  for (auto step = schedule.steps.rbegin(); step != schedule.steps.rend();
       ++step) {
    const auto release = [&](int value) {
      if (value != kNone && !needed[value]) {
        needed[value] = true;
        step->releases.push_back(value);
      }
    };
    for (const Use& input : step->inputs) {
      release(input.value);
    }
    for (const Step::Output& output : step->outputs) {
      release(output.base);
      release(superseded[output.use.value]);
    }
    if (step->kernel) {
      reuse_dying_values(schedule.values, *step->kernel, *step);
    } else {
      reuse_base(*step);
    }
    for (const Step::Output& output : step->outputs) {
      release(output.use.value);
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
