// Writes ranges of floats that are each a weighted sum of input ranges.
#pragma once

#include <cstdint>
#include <span>

namespace tandem::internal::cpu {

struct WeightedTerm {
  int64_t offset;
  float weight;
};

struct WeightedSum {
  int64_t length;
  int64_t first_term, terms;  // In a list of terms.
};

// Writes the sums to `to` consecutively. A sum with no terms is set to `fill`.
void write_sums(std::span<const WeightedSum> sums, const WeightedTerm* terms,
                const float* from, float fill, float* to);

}  // namespace tandem::internal::cpu
