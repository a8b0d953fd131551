#include <algorithm>
#include <functional>
#include <utility>

#include "compiler/passes/tuning/stages.h"
#include "compiler/passes/tuning/tuning.h"

namespace tandem::internal::compiler {
namespace {

// Looking at only the newest candidates keeps compile time linear.
constexpr int kLookAhead = 16;
// A task that grows live memory by no more than this counts as free to run.
constexpr int64_t kNegligibleBytes = 4096;

// Follows the memory that is live as tasks run.
class LiveMemory {
 public:
  explicit LiveMemory(const Schedule& schedule)
      : schedule_(schedule), readers_(schedule.values.size()) {
    for (const Task& task : schedule.tasks) {
      for (int value : reads_.emplace_back(values_read(task))) {
        ++readers_[value];
      }
    }
    for (int value : schedule.outputs) {
      ++readers_[value];
    }
  }

  int64_t peak() const { return peak_; }

  int64_t growth(int task) const {
    int64_t bytes = made(task);
    for (int value : reads_[task]) {
      bytes -= readers_[value] == 1 ? schedule_.values[value].bytes() : 0;
    }
    return bytes;
  }

  // A kernel can write over what it frees, but a routine cannot.
  void run(int task) {
    const int64_t after = live_ + growth(task);
    peak_ = std::max(peak_,
                     schedule_.tasks[task].kernel ? after : live_ + made(task));
    live_ = after;
    for (int value : reads_[task]) {
      --readers_[value];
    }
  }

 private:
  int64_t made(int task) const {
    return bytes_written(schedule_.tasks[task], schedule_.values);
  }

  const Schedule& schedule_;
  std::vector<std::vector<int>> reads_;
  std::vector<int> readers_;  // By value: how many readers are yet to run.
  int64_t live_ = 0;
  int64_t peak_ = 0;
};

// A topological order that prefers a ready task that costs no memory, and else
// the one that became ready last. `from_last` starts with the last of the tasks
// that have no dependencies, and not the first.
std::vector<int> depth_first_order(
    const std::vector<std::vector<int>>& followers, LiveMemory& memory,
    bool from_last) {
  std::vector<int> waits(followers.size());
  for (const std::vector<int>& list : followers) {
    for (int task : list) {
      ++waits[task];
    }
  }
  std::vector<int> ready;
  for (int task = static_cast<int>(waits.size()) - 1; task >= 0; --task) {
    if (waits[task] == 0) {
      ready.push_back(task);
    }
  }
  if (from_last) {
    std::ranges::reverse(ready);
  }
  const auto is_free = [&](int task) {
    return memory.growth(task) <= kNegligibleBytes;
  };
  std::ranges::stable_partition(ready, std::not_fn(is_free));

  std::vector<int> order;
  while (!ready.empty()) {
    const auto last =
        ready.rbegin() + std::min<int64_t>(kLookAhead, std::ssize(ready));
    const auto found = std::find_if(ready.rbegin(), last, is_free);
    const auto chosen = (found != last ? found : ready.rbegin()).base() - 1;
    const int task = order.emplace_back(*chosen);
    ready.erase(chosen);
    memory.run(task);
    for (auto next = followers[task].rbegin(); next != followers[task].rend();
         ++next) {
      if (--waits[*next] == 0) {
        ready.push_back(*next);
      }
    }
  }
  return order;
}

}  // namespace

Schedule reorder_for_memory(Schedule schedule) {
  const LiveMemory at_start(schedule);
  LiveMemory as_recorded = at_start;
  std::vector<int> best;
  for (int task = 0; task < std::ssize(schedule.tasks); ++task) {
    as_recorded.run(best.emplace_back(task));
  }
  int64_t lowest = as_recorded.peak();
  const std::vector<std::vector<int>> followers = find_followers(schedule);
  for (bool from_last : {false, true}) {
    LiveMemory memory = at_start;
    std::vector<int> order = depth_first_order(followers, memory, from_last);
    if (memory.peak() < lowest) {
      lowest = memory.peak();
      best = std::move(order);
    }
  }
  std::vector<Task> recorded = std::exchange(schedule.tasks, {});
  for (int task : best) {
    schedule.tasks.push_back(std::move(recorded[task]));
  }
  return schedule;
}

}  // namespace tandem::internal::compiler
