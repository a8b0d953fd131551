// What a compiled function has done so far.
#pragma once

#include <cstdint>
#include <iosfwd>

namespace tandem {

// Totals over all calls, and over backward passes through their results. The
// work of a call made inside another compiled call counts for the outer one.
struct CompileStats {
  int64_t calls = 0;
  int64_t compilations = 0;
  int64_t recorded_ops = 0;  // As many kernels as eager mode would launch.
  int64_t kernel_launches = 0;
  // Times that a call had to run its recording before it returned.
  int64_t graph_breaks = 0;
  // Those of the recorded ops that came from a remembered backward pass or
  // optimizer update, whose code did not have to run.
  int64_t spliced_ops = 0;
};

std::ostream& operator<<(std::ostream& out, const CompileStats& stats);

}  // namespace tandem
