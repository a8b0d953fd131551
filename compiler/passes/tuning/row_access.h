// How a task would touch its values if it ran a few rows at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/schedule.h"

namespace tandem::internal::compiler {

struct RowAccess {
  struct Touch {
    int value;
    // Each row has a stretch of the value to itself, and they fill it in order.
    bool by_rows;
  };

  int64_t rows;
  int64_t elements;  // That all its rows together bring into a cache.
  std::vector<Touch> reads, writes;
  int64_t weights = 0;  // The elements of a routine's that all rows use.
};

// The task's ways to run so, with the most rows first. A kernel has at most
// one, whose rows are the steps of its outermost loop.
std::vector<RowAccess> row_accesses(const Task& task,
                                    const std::vector<Value>& values);

// Whether a routine has rows, and a result that would not stay in the
// first-level cache anyway.
bool gains_from_epilogue(const Task& routine, const std::vector<Value>& values);

}  // namespace tandem::internal::compiler
