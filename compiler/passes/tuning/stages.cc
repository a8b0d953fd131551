#include "compiler/passes/tuning/stages.h"

#include <algorithm>
#include <utility>

#include "tensor/runtime/hash_map.h"

namespace tandem::internal::compiler {
namespace {

int64_t key_of(const ValueRef& ref) {
  return int64_t{ref.value} << 32 | static_cast<uint32_t>(ref.immediate);
}

}  // namespace

bool can_be_stage(const Task& task) {
  return task.stages.empty() &&
         std::ranges::all_of(task.outputs, &ValueRef::is_whole,
                             &Task::Output::ref);
}

bool is_small(const Task& task, const DeviceLimits& limits) {
  return task.kernel &&
         numel(task.kernel->loops) <= limits.max_small_elements &&
         cost_of(*task.kernel) < limits.max_small_cost;
}

Regrouper::Regrouper(Schedule& schedule)
    : schedule_(schedule),
      survives_(surviving_storages(schedule.values, schedule.outputs)),
      readers_(schedule.values.size()) {
  for (const Task& task : schedule.tasks) {
    for (int value : values_read(task)) {
      ++readers_[value];
    }
  }
  tasks_.reserve(schedule.tasks.size());
}

void Regrouper::keep(int task) {
  tasks_.push_back(std::move(schedule_.tasks[task]));
}

void Regrouper::join(const std::vector<int>& tasks, int64_t rows) {
  if (tasks.size() <= 1) {
    return tasks.empty() ? void() : keep(tasks[0]);
  }
  Task joined{.rows = rows};
  HashMap<int, int> inner_readers;
  HashMap<int64_t, bool> known;  // What a stage has read or written.
  for (int task : tasks) {
    const Task& stage =
        joined.stages.emplace_back(std::move(schedule_.tasks[task]));
    joined.ops.insert(joined.ops.end(), stage.ops.begin(), stage.ops.end());
    for (int value : values_read(stage)) {
      ++inner_readers[value];
    }
    for (const ValueRef& input : stage.inputs) {
      if (!std::exchange(known[key_of(input)], true)) {
        joined.inputs.push_back(input);
      }
    }
    for (const Task::Output& output : stage.outputs) {
      known[key_of(output.ref)] = true;
    }
  }
  for (const Task& stage : joined.stages) {
    for (const Task::Output& output : stage.outputs) {
      if (const int value = output.ref.value;
          survives_[schedule_.values[value].storage] ||
          readers_[value] > inner_readers[value]) {
        joined.outputs.push_back(output);
      }
    }
  }
  tasks_.push_back(std::move(joined));
}

KernelGroup kernel_group(const Task& task, const std::vector<Value>& values) {
  KernelGroup group{.rows = task.rows};
  HashMap<int64_t, int> numbers;
  for (const ValueRef& input : task.inputs) {
    numbers[key_of(input)] = group.operands++;
  }
  for (const Task::Output& output : task.outputs) {
    numbers[key_of(output.ref)] = group.operands++;
  }
  for (const Task& stage : task.stages) {
    std::vector<int>& pointers =
        group.stages.emplace_back(stage.kernel.value_or(Kernel())).pointers;
    if (stage.is_routine()) {
      group.stages.back().routine = stage.routine;
      group.stages.back().cut = stage.cut;
    }
    for (const ValueRef& input : stage.inputs) {
      pointers.push_back(numbers.at(key_of(input)));
    }
    for (const Task::Output& output : stage.outputs) {
      const auto [found, is_temporary] = numbers.try_emplace(
          key_of(output.ref),
          group.operands + static_cast<int>(group.temporaries.size()));
      if (is_temporary) {
        group.temporaries.push_back(values[output.ref.value].bytes());
      }
      pointers.push_back(found->second);
    }
  }
  return group;
}

std::vector<int> values_read(const Task& task) {
  std::vector<int> values;
  values.reserve(task.inputs.size() + task.outputs.size());
  for (const ValueRef& input : task.inputs) {
    values.push_back(input.value);
  }
  for (const Task::Output& output : task.outputs) {
    values.push_back(output.base);
  }
  std::erase(values, kNone);
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

std::vector<std::vector<int>> find_followers(const Schedule& schedule) {
  std::vector<std::vector<int>> followers(schedule.tasks.size());
  std::vector<int> producers(schedule.values.size(), kNone);
  std::vector<std::vector<int>> readers(schedule.values.size());  // By storage.
  const std::vector<bool> survives =
      surviving_storages(schedule.values, schedule.outputs);
  int last_check = kNone;
  std::vector<int> writers;  // Of surviving storages, since that check.
  for (int i = 0; i < std::ssize(schedule.tasks); ++i) {
    const auto follow = [&](int earlier) {
      if (earlier != kNone && earlier != i) {
        followers[earlier].push_back(i);
      }
    };
    for (int value : values_read(schedule.tasks[i])) {
      follow(producers[value]);
      readers[schedule.values[value].storage].push_back(i);
    }
    for (const Task::Output& output : schedule.tasks[i].outputs) {
      producers[output.ref.value] = i;
      const int storage = schedule.values[output.ref.value].storage;
      std::ranges::for_each(std::exchange(readers[storage], {}), follow);
      if (survives[storage]) {
        follow(last_check);
        writers.push_back(i);
      }
    }
    if (schedule.tasks[i].is_check()) {
      follow(std::exchange(last_check, i));
      std::ranges::for_each(std::exchange(writers, {}), follow);
    }
  }
  return followers;
}

int64_t bytes_written(const Task& task, const std::vector<Value>& values) {
  int64_t bytes = 0;
  for (const Task::Output& output : task.outputs) {
    bytes += values[output.ref.value].bytes();
  }
  return bytes;
}

}  // namespace tandem::internal::compiler
