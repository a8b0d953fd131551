#include "nn/progress/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

constexpr double kRedrawSeconds = 0.1;
constexpr double kLogSeconds = 5;
constexpr int kMinBarCells = 4;
constexpr int kMaxBarCells = 30;
constexpr std::string_view kEraseToEndOfLine = "\x1b[K";

double steady_seconds() {
  const auto now = std::chrono::steady_clock::now();
  return std::chrono::duration<double>(now.time_since_epoch()).count();
}

ProgressBarOptions checked(int64_t total, ProgressBarOptions options) {
  if (total < 0 || options.initial < 0) {
    internal::fail("ProgressBar: total and initial must not be negative, ",
                   "but are ", total, " and ", options.initial);
  }
  if (options.file == nullptr) {
    internal::fail("ProgressBar: the file is null");
  }
  if (!options.clock) {
    options.clock = steady_seconds;
  }
  return options;
}

bool can_redraw(std::FILE* out) {
  const char* term = std::getenv("TERM");
  return isatty(fileno(out)) &&
         (term == nullptr || std::string_view(term) != "dumb");
}

int terminal_columns(std::FILE* out) {
  winsize size = {};
  const bool known =
      ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return known ? size.ws_col : 80;
}

// At most `bytes` of UTF-8, with no character cut in two.
std::string_view shortened(std::string_view text, size_t bytes) {
  while (bytes > 0 && bytes < text.size() && (text[bytes] & 0xC0) == 0x80) {
    --bytes;
  }
  return text.substr(0, bytes);
}

std::string format_duration(double seconds) {
  const int64_t whole = std::llround(seconds);
  return whole < 3600 ? absl::StrFormat("%d:%02d", whole / 60, whole % 60)
                      : absl::StrFormat("%d:%02d:%02d", whole / 3600,
                                        whole / 60 % 60, whole % 60);
}

}  // namespace

ProgressBar::ProgressBar(int64_t total, ProgressBarOptions options)
    : total_(total),
      options_(checked(total, std::move(options))),
      on_terminal_(can_redraw(options_.file)),
      start_(options_.clock()),
      steps_(options_.initial),
      shown_steps_(steps_) {}

void ProgressBar::update(int64_t steps, int64_t units) {
  if (steps < 0 || units < 0 || steps > INT64_MAX - steps_) {
    internal::fail("ProgressBar::update: cannot add ", steps, " steps and ",
                   units, " units to ", steps_, " steps");
  }
  if (steps == 0) {
    return;
  }
  const int64_t before = std::exchange(steps_, steps_ + steps);
  units_ += units;
  step_time_ = options_.clock();
  if (before < total_ && steps_ >= total_) {
    close();
  } else if (before == options_.initial ||
             step_time_ - shown_time_ >=
                 (on_terminal_ ? kRedrawSeconds : kLogSeconds)) {
    show();
  }
}

void ProgressBar::set_postfix(
    const std::vector<std::pair<std::string, double>>& values) {
  postfix_.clear();
  for (const auto& [name, value] : values) {
    // A learning rate must not show as 0.000.
    postfix_ += value != 0 && std::abs(value) < 0.01
                    ? absl::StrFormat(" %s=%.2e", name, value)
                    : absl::StrFormat(" %s=%.3f", name, value);
  }
}

void ProgressBar::write(std::string_view text) {
  if (line_open_) {
    absl::FPrintF(options_.file, "\r%s", kEraseToEndOfLine);
  }
  absl::FPrintF(options_.file, "%s\n", text);
  if (line_open_) {
    show();
  }
  std::fflush(options_.file);
}

void ProgressBar::close() {
  if (shown_steps_ != steps_) {
    show();
  }
  if (std::exchange(line_open_, false)) {
    std::fputc('\n', options_.file);
    std::fflush(options_.file);
  }
}

std::string ProgressBar::format_line(int bar_cells) const {
  std::string line = options_.desc;
  const int64_t steps_left = std::max<int64_t>(total_ - steps_, 0);
  if (bar_cells > 0) {
    const auto filled =
        static_cast<int>(1.0 * bar_cells * steps_ / (steps_ + steps_left));
    absl::StrAppend(&line, " [", std::string(filled, '#'),
                    std::string(bar_cells - filled, '-'), "]");
  }
  const double seconds = step_time_ - start_;
  const double speed = seconds > 0 ? units_ / seconds : 0;
  absl::StrAppendFormat(&line, " %d/%d%s, %.*f %s/s, ", steps_, total_,
                        postfix_, speed < 10 ? 2 : 0, speed, options_.unit);
  if (steps_left > 0) {
    const double per_step = seconds / (steps_ - options_.initial);
    absl::StrAppend(&line, format_duration(per_step * steps_left), " left");
  } else {
    absl::StrAppend(&line, "took ", format_duration(seconds));
  }
  // A line break or an escape code in a name would spoil the redrawing.
  std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
  return line.substr(options_.desc.empty() ? 1 : 0);
}

void ProgressBar::show() {
  shown_steps_ = steps_;
  shown_time_ = step_time_;
  if (options_.disable) {
    return;
  }
  std::string line = format_line(/*bar_cells=*/0);
  if (on_terminal_) {
    // A line that reached the last column would wrap, and could not be redrawn.
    const int width = terminal_columns(options_.file) - 1;
    const int room =
        width - std::ssize(line) - std::ssize(std::string_view(" []"));
    if (room >= kMinBarCells) {
      line = format_line(std::min(room, kMaxBarCells));
    }
    absl::FPrintF(options_.file, "\r%s%s", shortened(line, width),
                  kEraseToEndOfLine);
    line_open_ = true;
  } else {
    absl::FPrintF(options_.file, "%s\n", line);
  }
  std::fflush(options_.file);
}

}  // namespace tandem
