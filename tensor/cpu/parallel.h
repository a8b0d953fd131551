// Splits work over the OpenMP pool, which oneDNN uses too.
#pragma once

#include <omp.h>

#include <algorithm>
#include <cstdint>
#include <exception>

#include "tensor/cpu/process/team.h"
#include "tensor/ir/layout.h"

namespace tandem::internal::cpu {

// Piece `index` of [0, total), cut into `count` nearly equal pieces.
struct Piece {
  Piece(int64_t index, int64_t count, int64_t total)
      : first(total * index / count),
        size(total * (index + 1) / count - first) {}

  int64_t first, size;
};

// Calls visit(first, count) for even chunks of [begin, end), of at most `most`.
template <class Visit>
void for_each_chunk(int64_t begin, int64_t end, int64_t most, Visit visit) {
  const int64_t chunks = divide_up(end - begin, most);
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    const Piece piece(chunk, chunks, end - begin);
    visit(begin + piece.first, piece.size);
  }
}

// How many parts to split `items` into, given their total `cost` in values
// touched. Entering the pool takes microseconds, so small work stays whole.
inline int count_parts(int64_t items, int64_t cost) {
  constexpr int64_t kMinCostPerPart = 1 << 16;
  return static_cast<int>(std::clamp<int64_t>(
      std::min(items, cost / kMinCostPerPart), 1, omp_get_max_threads()));
}

// Calls body(part, begin, end) for each part of [0, items). The split depends
// on `parts` alone, so results repeat bit for bit, even if OpenMP gives fewer
// threads. `body` must not wait for another part.
template <class Body>
void for_each_part(int parts, int64_t items, Body body) {
  if (parts == 1) {
    body(0, int64_t{0}, items);
    return;
  }
  const auto run = [&](int part) {
    body(part, items * part / parts, items * (part + 1) / parts);
  };
  if (part_runner != nullptr) {
    return (*part_runner)(parts, items, run);
  }
  probe_threads();
  // An exception that left the region would end the process.
  std::exception_ptr failure;
#pragma omp parallel for schedule(static, 1)
  for (int part = 0; part < parts; ++part) {
    try {
      run(part);
    } catch (...) {
#pragma omp critical(tandem_failure)
      failure = std::current_exception();
    }
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

// Calls body(part, item) for each item, which the parts take in turns.
template <class Body>
void for_each_dealt(int parts, int64_t items, Body body) {
  for_each_part(parts, items, [&](int part, int64_t, int64_t) {
    for (int64_t item = part; item < items; item += parts) {
      body(part, item);
    }
  });
}

// Adds `count` consecutive arrays of `size` per-thread partial sums to `total`,
// in a fixed order.
inline void add_copies(const float* copies, int64_t count, int64_t size,
                       float* total) {
  for_each_part(count_parts(size, (count + 2) * size), size,
                [=](int, int64_t begin, int64_t end) {
                  for (int64_t copy = 0; copy < count; ++copy) {
                    const float* from = copies + copy * size;
#pragma omp simd
                    for (int64_t i = begin; i < end; ++i) {
                      total[i] += from[i];
                    }
                  }
                });
}

}  // namespace tandem::internal::cpu
