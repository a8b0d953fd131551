#include "tensor/profiler.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tensor/runtime/timeline.h"

namespace tandem {

using internal::Timeline;

Profiler::Profiler() : timeline_(std::make_unique<Timeline>()) {}
Profiler::~Profiler() = default;

std::string Profiler::table() const {
  std::vector<std::pair<std::string, Timeline::Total>> rows(
      timeline_->totals().begin(), timeline_->totals().end());
  std::ranges::stable_sort(rows, std::greater<>(),
                           [](const auto& row) { return row.second.seconds; });
  double all = 0;
  for (const auto& [name, total] : rows) {
    all += total.seconds;
  }
  std::string text = " share  launches    µs each  GFLOP/s    GB/s  kernel\n";
  for (const auto& [name, total] : rows) {
    absl::StrAppendFormat(&text, "%5.1f%% %9d %10.1f %8.1f %7.1f  %s\n",
                          100 * total.seconds / all, total.launches,
                          1e6 * total.seconds / total.launches,
                          total.flops / total.seconds / 1e9,
                          total.bytes / total.seconds / 1e9, name);
  }
  absl::StrAppendFormat(&text, "Kernels took %.1f ms of %.1f ms.\n", 1e3 * all,
                        1e3 * timeline_->seconds());
  return text;
}

// Names are made of primitives' names and sizes, so none needs escaping.
std::string Profiler::chrome_trace() const {
  const auto event = [](std::string* out, const Timeline::Event& e) {
    absl::StrAppendFormat(
        out, R"({"name":"%s","ph":"X","pid":0,"tid":0,"ts":%.3f,"dur":%.3f})",
        *e.name, 1e6 * e.start, 1e6 * e.seconds);
  };
  return "{\"traceEvents\":[\n" +
         absl::StrJoin(timeline_->events(), ",\n", event) + "\n]}\n";
}

}  // namespace tandem
