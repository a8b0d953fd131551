#include "demos/support/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace tandem::demos {
namespace {

constexpr std::chrono::milliseconds kRedrawInterval(100);
constexpr std::chrono::milliseconds kLogInterval(5000);
constexpr int kMinBarCells = 4;
constexpr int kMaxBarCells = 30;
constexpr std::string_view kEraseToEndOfLine = "\x1b[K";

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

std::string format_duration(double seconds) {
  const int64_t whole = std::llround(seconds);
  return whole < 3600 ? absl::StrFormat("%d:%02d", whole / 60, whole % 60)
                      : absl::StrFormat("%d:%02d:%02d", whole / 3600,
                                        whole / 60 % 60, whole % 60);
}

}  // namespace

Progress::Progress(int64_t total_steps, std::FILE* out,
                   std::function<Time()> clock)
    : total_steps_(total_steps),
      out_(out),
      on_terminal_(can_redraw(out)),
      clock_(std::move(clock)),
      start_(clock_()) {}

void Progress::advance(int64_t images, std::string_view label,
                       const std::vector<NamedValue>& values) {
  ++steps_;
  images_ += images;
  step_time_ = clock_();
  label_ = label;
  values_.clear();
  for (const auto& [name, value] : values) {
    absl::StrAppendFormat(&values_, " %s=%.3f", name, value);
  }
  if (steps_ == total_steps_) {
    finish();
  } else if (steps_ == skipped_ + 1 ||
             step_time_ - shown_time_ >=
                 (on_terminal_ ? kRedrawInterval : kLogInterval)) {
    show();
  }
}

void Progress::finish() {
  if (shown_steps_ != steps_) {
    show();
  }
  if (std::exchange(line_open_, false)) {
    std::fputc('\n', out_);
    std::fflush(out_);
  }
}

std::string Progress::format_line(int bar_cells) const {
  std::string line = label_;
  const int64_t steps_left = std::max<int64_t>(total_steps_ - steps_, 0);
  if (bar_cells > 0) {
    const int64_t filled = bar_cells * steps_ / (steps_ + steps_left);
    absl::StrAppend(&line, " [", std::string(filled, '#'),
                    std::string(bar_cells - filled, '-'), "]");
  }
  const double seconds =
      std::chrono::duration<double>(step_time_ - start_).count();
  absl::StrAppendFormat(&line, " %d/%d%s, %.0f images/s, ", steps_,
                        total_steps_, values_,
                        seconds > 0 ? images_ / seconds : 0);
  if (steps_left > 0) {
    absl::StrAppend(&line,
                    format_duration(seconds / (steps_ - skipped_) * steps_left),
                    " left");
  } else {
    absl::StrAppend(&line, "took ", format_duration(seconds));
  }
  return line;
}

void Progress::show() {
  shown_steps_ = steps_;
  shown_time_ = step_time_;
  std::string line = format_line(/*bar_cells=*/0);
  if (on_terminal_) {
    // A line that reached the last column would wrap, and could not be redrawn.
    const int width = terminal_columns(out_) - 1;
    const int room =
        width - std::ssize(line) - std::ssize(std::string_view(" []"));
    if (room >= kMinBarCells) {
      line = format_line(std::min(room, kMaxBarCells));
    }
    absl::FPrintF(out_, "\r%s%s", line.substr(0, width), kEraseToEndOfLine);
    line_open_ = true;
  } else {
    absl::FPrintF(out_, "%s\n", line);
  }
  std::fflush(out_);
}

}  // namespace tandem::demos
