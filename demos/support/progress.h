// Shows how far a training run has come.
//
// On a terminal it is one line, redrawn in place and fitted to the width:
//
//   epoch 2/3 [##---] 1126/2814 loss=0.703, 912 images/s, 1:58 left
//
// Anywhere else, such as in a log, it is a plain line every few seconds.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tandem::demos {

class Progress {
 public:
  using Time = std::chrono::steady_clock::time_point;
  using NamedValue = std::pair<std::string_view, double>;

  // The time starts now, so make it just before the first step.
  explicit Progress(
      int64_t total_steps, std::FILE* out = stdout,
      std::function<Time()> clock = std::chrono::steady_clock::now);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  // Finishes, so that an exception's message starts on a line of its own.
  ~Progress() { finish(); }

  // Counts steps that an earlier run took. They do not count towards the speed.
  void skip(int64_t steps) { shown_steps_ = skipped_ = steps_ = steps; }

  // Counts one step, which took in `images`. The first and last always show.
  void advance(int64_t images, std::string_view label,
               const std::vector<NamedValue>& values);

  // Shows the latest step and ends the line, so that other text may follow.
  // A later advance() goes on below that text.
  void finish();

 private:
  std::string format_line(int bar_cells) const;
  void show();

  const int64_t total_steps_;
  std::FILE* const out_;
  const bool on_terminal_;
  const std::function<Time()> clock_;
  const Time start_;

  int64_t steps_ = 0;
  int64_t skipped_ = 0;
  int64_t images_ = 0;
  Time step_time_;
  std::string label_;
  std::string values_;

  int64_t shown_steps_ = 0;
  Time shown_time_;
  bool line_open_ = false;
};

}  // namespace tandem::demos
