// Shows where a program's time goes, kernel by kernel:
//
//   Profiler profiler;
//   step();
//   std::cout << profiler.table();
#pragma once

#include <memory>
#include <string>

namespace tandem {
namespace internal {
class Timeline;
}  // namespace internal

// While one lives, it times every kernel that its thread runs, compiled or not.
// On a GPU it waits for each, and so no graph is replayed.
class Profiler {
 public:
  [[nodiscard]] Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  // A row for each kernel, the slowest in total first, with GFLOP/s and GB/s.
  std::string table() const;

  // The first 200,000 launches, as JSON for Perfetto or chrome://tracing.
  std::string chrome_trace() const;

 private:
  std::unique_ptr<internal::Timeline> timeline_;
};

}  // namespace tandem
