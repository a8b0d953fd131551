#include "compiler/run/open_checks.h"

namespace tandem::internal::compiler {
namespace {

// Rather than hold more than this, a plan waits once more.
constexpr int64_t kMaxHeldBytes = 256 << 20;

}  // namespace

CheckWindows::CheckWindows(const Schedule& schedule) {
  const std::vector<Value>& values = schedule.values;
  const std::vector<bool> survives =
      surviving_storages(values, schedule.outputs);
  waits_after.resize(schedule.tasks.size());
  is_held.resize(values.size());
  std::vector<int> writers(values.size(), kNone);
  int last_check = kNone;
  std::vector<int> replaced;  // Values of that time, overwritten since.
  int64_t bytes = 0;
  for (int i = 0; i < std::ssize(schedule.tasks); ++i) {
    const Task& task = schedule.tasks[i];
    if (task.is_check()) {
      if (last_check != kNone && bytes <= kMaxHeldBytes) {
        waits_after[last_check] = false;
        for (const int value : replaced) {
          is_held[value] = true;
        }
      } else {
        bytes = 0;
      }
      replaced.clear();
      waits_after[last_check = i] = true;
      bytes += values[task.inputs[0].value].bytes();
    }
    for (const Task::Output& output : task.outputs) {
      writers[output.ref.value] = i;
    }
    for (const int value : task.releases) {
      if (survives[values[value].storage] && writers[value] < last_check) {
        replaced.push_back(value);
        bytes += values[value].bytes();
      }
    }
  }
}

void OpenChecks::before(const Task& task) {
  for (const int value : task.releases) {
    if (windows_.is_held[value]) {
      held_.emplace_back(value, buffers_[value]);
    }
  }
}

void OpenChecks::add(size_t index, const Executable& check,
                     std::span<void* const> operands) {
  Check added{index,
              &check,
              {operands.begin(), operands.end()},
              buffers_[schedule_.tasks[index].inputs[0].value]};
  queue_->add(check, operands);
  checks_.push_back(std::move(added));
}

std::exception_ptr OpenChecks::close(size_t index) {
  const std::vector<Check> checks = std::exchange(checks_, {});
  auto held = std::exchange(held_, {});
  auto check = checks.begin();
  try {
    // Only a failure has the host look at the values, for the message.
    if (!checks.empty() && queue_->any_failed()) {
      for (; check != checks.end(); ++check) {
        check->executable->run(check->operands);
      }
    }
    return nullptr;
  } catch (const std::exception&) {
    for (auto& [value, buffer] : held) {
      buffers_[value] = std::move(buffer);
    }
    for (size_t i = check->index; i <= index; ++i) {
      for (const Task::Output& output : schedule_.tasks[i].outputs) {
        buffers_[output.ref.value] = nullptr;
      }
    }
    return std::current_exception();
  }
}

}  // namespace tandem::internal::compiler
