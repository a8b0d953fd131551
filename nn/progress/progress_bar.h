// Shows how far a loop has come, as tqdm does:
//
//   ProgressBar bar(loader.per_epoch(), {.desc = "epoch 2/3"});
//   for (const Tensors& batch : loader) {
//     bar.set_postfix({{"loss", step(batch).item<double>()}});
//     bar.update();
//   }
//
// On a terminal it is one line, redrawn in place and fitted to the width:
//
//   epoch 2/3 [##---] 1126/2814 loss=0.703, 14 it/s, 1:58 left
//
// Anywhere else, such as in a log, it is a plain line every five seconds.
#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tandem {

struct ProgressBarOptions {
  std::string desc;  // It opens the line.
  std::FILE* file = stdout;
  bool disable = false;           // Shows no bar, as on all processes but one.
  std::string unit = "it";        // Of the speed.
  int64_t initial = 0;            // Steps that an earlier run took.
  std::function<double()> clock;  // Seconds. By default, the steady clock's.
};

class ProgressBar {
 public:
  // The time starts now, so make it just before the first step.
  explicit ProgressBar(int64_t total, ProgressBarOptions options = {});
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  // Closes, so that an exception's message starts on a line of its own.
  ~ProgressBar() { close(); }

  // Counts steps. The first and the last always show.
  void update(int64_t steps = 1) { update(steps, steps); }
  // For a speed in something else than steps, such as images.
  void update(int64_t steps, int64_t units);

  // Both show with the next update().
  void set_description(std::string desc) { options_.desc = std::move(desc); }
  void set_postfix(const std::vector<std::pair<std::string, double>>& values);

  // Prints a line of text above the bar.
  void write(std::string_view text);

  // Shows the latest step and ends the line, so that other text may follow.
  // A later update() goes on below that text.
  void close();

 private:
  std::string format_line(int bar_cells) const;
  void show();

  int64_t total_;
  ProgressBarOptions options_;
  bool on_terminal_;
  double start_;

  int64_t steps_;
  double units_ = 0;
  double step_time_ = 0;
  std::string postfix_;

  int64_t shown_steps_;
  double shown_time_ = 0;
  bool line_open_ = false;
};

}  // namespace tandem
