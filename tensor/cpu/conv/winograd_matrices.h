// Winograd's minimal filtering, along one axis. It gets `outputs` results of a
// filter of `taps` from as many products as it has inputs:
//
//   y = A' ((G w) * (B x))
//
// G w and A y evaluate polynomials at `points` places, one of them infinity,
// and B interpolates (Lavin and Gray, 2016).
#pragma once

#include <array>
#include <cstdint>

#include "tensor/cpu/conv/mix_rows.h"

namespace tandem::internal::cpu {

struct Winograd {
  // With more, float32 would lose too many digits.
  static constexpr int64_t kMaxPoints = kMaxMixed;

  // The tiling of `size` results that needs the fewest products.
  Winograd(int64_t size, int64_t taps);

  // Each has a row for each point.
  StridedMatrix a() const { return {a_.data(), kMaxPoints, 1}; }
  StridedMatrix b() const { return {b_.data(), kMaxPoints, 1}; }
  StridedMatrix g() const { return {g_.data(), kMaxPoints, 1}; }

  int64_t taps;
  int64_t tiles;
  int64_t outputs;  // Of one tile.
  int64_t points;

 private:
  std::array<float, kMaxPoints * kMaxPoints> a_{}, b_{}, g_{};
};

}  // namespace tandem::internal::cpu
