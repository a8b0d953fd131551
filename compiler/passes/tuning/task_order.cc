#include <algorithm>
#include <utility>

#include "compiler/passes/tuning/stages.h"

namespace tandem::internal::compiler {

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
