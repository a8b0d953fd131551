#include "compiler/passes/reorder_for_memory.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace tandem::internal::compiler {
namespace {

// Looking at only the newest candidates keeps compile time linear.
constexpr int kLookAhead = 16;
// A step that takes no more than this may as well run, and let others go on.
constexpr int64_t kNegligibleBytes = 4096;

std::vector<int> values_read(const Step& step) {
  std::vector<int> values;
  values.reserve(step.inputs.size() + step.outputs.size());
  for (const Use& input : step.inputs) {
    values.push_back(input.value);
  }
  for (const Step::Output& output : step.outputs) {
    values.push_back(output.base);
  }
  std::erase(values, kNone);
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

// Follows the memory that is live as steps run.
class Ledger {
 public:
  explicit Ledger(const Schedule& schedule)
      : schedule_(schedule), readers_(schedule.values.size()) {
    for (const Step& step : schedule.steps) {
      for (int value : reads_.emplace_back(values_read(step))) {
        ++readers_[value];
      }
    }
    for (int value : schedule.outputs) {
      ++readers_[value];
    }
  }

  const std::vector<int>& reads(int step) const { return reads_[step]; }
  int64_t peak() const { return peak_; }

  int64_t growth(int step) const {
    int64_t bytes = made(step);
    for (int value : reads_[step]) {
      bytes -= readers_[value] == 1 ? schedule_.values[value].bytes() : 0;
    }
    return bytes;
  }

  // A kernel can write over what it frees, but a routine cannot.
  void run(int step) {
    const int64_t after = live_ + growth(step);
    peak_ = std::max(peak_,
                     schedule_.steps[step].kernel ? after : live_ + made(step));
    live_ = after;
    for (int value : reads_[step]) {
      --readers_[value];
    }
  }

 private:
  int64_t made(int step) const {
    int64_t bytes = 0;
    for (const Step::Output& output : schedule_.steps[step].outputs) {
      bytes += schedule_.values[output.use.value].bytes();
    }
    return bytes;
  }

  const Schedule& schedule_;
  std::vector<std::vector<int>> reads_;
  std::vector<int> readers_;  // Those yet to run.
  int64_t live_ = 0;
  int64_t peak_ = 0;
};

// For each step, those that must wait for it. A write waits for the earlier
// reads of its storage, so that it can still happen in place. No step that
// writes a surviving storage passes a check, nor does another check: so the
// same one fails, and leaves the same values.
std::vector<std::vector<int>> find_followers(const Schedule& schedule,
                                             const Ledger& ledger) {
  std::vector<std::vector<int>> followers(schedule.steps.size());
  std::vector<int> producers(schedule.values.size(), kNone);
  std::vector<std::vector<int>> readers(schedule.values.size());  // By storage.
  const std::vector<bool> survives =
      surviving_storages(schedule.values, schedule.outputs);
  int last_check = kNone;
  std::vector<int> writers;  // Of surviving storages, since that check.
  for (int i = 0; i < std::ssize(schedule.steps); ++i) {
    const auto follow = [&](int earlier) {
      if (earlier != kNone && earlier != i) {
        followers[earlier].push_back(i);
      }
    };
    for (int value : ledger.reads(i)) {
      follow(producers[value]);
      readers[schedule.values[value].storage].push_back(i);
    }
    for (const Step::Output& output : schedule.steps[i].outputs) {
      producers[output.use.value] = i;
      const int storage = schedule.values[output.use.value].storage;
      std::ranges::for_each(std::exchange(readers[storage], {}), follow);
      if (survives[storage]) {
        follow(last_check);
        writers.push_back(i);
      }
    }
    if (const Step& step = schedule.steps[i];
        !step.kernel && step.routine.op == Op::kCheckIndices) {
      follow(std::exchange(last_check, i));
      std::ranges::for_each(std::exchange(writers, {}), follow);
    }
  }
  return followers;
}

// Takes a step that costs no memory if there is one, and else the one that
// became possible last. Of those that wait for nothing, it starts with the
// first or the last.
std::vector<int> depth_first_order(const Schedule& schedule, Ledger& ledger,
                                   bool from_last) {
  const std::vector<std::vector<int>> followers =
      find_followers(schedule, ledger);
  std::vector<int> waits(followers.size());
  for (const std::vector<int>& list : followers) {
    for (int step : list) {
      ++waits[step];
    }
  }
  std::vector<int> ready;
  for (int step = static_cast<int>(waits.size()) - 1; step >= 0; --step) {
    if (waits[step] == 0) {
      ready.push_back(step);
    }
  }
  if (from_last) {
    std::ranges::reverse(ready);
  }
  const auto is_free = [&](int step) {
    return ledger.growth(step) <= kNegligibleBytes;
  };
  std::ranges::stable_partition(ready, std::not_fn(is_free));

  std::vector<int> order;
  while (!ready.empty()) {
    const auto last =
        ready.rbegin() + std::min<int64_t>(kLookAhead, std::ssize(ready));
    const auto found = std::find_if(ready.rbegin(), last, is_free);
    const auto chosen = (found != last ? found : ready.rbegin()).base() - 1;
    const int step = order.emplace_back(*chosen);
    ready.erase(chosen);
    ledger.run(step);
    for (auto next = followers[step].rbegin(); next != followers[step].rend();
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
  const Ledger at_start(schedule);
  Ledger as_recorded = at_start;
  std::vector<int> best;
  for (int step = 0; step < std::ssize(schedule.steps); ++step) {
    as_recorded.run(best.emplace_back(step));
  }
  int64_t lowest = as_recorded.peak();
  for (bool from_last : {false, true}) {
    Ledger ledger = at_start;
    std::vector<int> order = depth_first_order(schedule, ledger, from_last);
    if (ledger.peak() < lowest) {
      lowest = ledger.peak();
      best = std::move(order);
    }
  }
  std::vector<Step> steps;
  steps.reserve(best.size());
  for (int step : best) {
    steps.push_back(std::move(schedule.steps[step]));
  }
  schedule.steps = std::move(steps);
  return schedule;
}

}  // namespace tandem::internal::compiler
