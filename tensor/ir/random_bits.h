// Counter-based random numbers: a draw is a pure function of a key and a
// counter, so it does not depend on threads, fusion or the device.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

namespace tandem::internal {

// Output number `counter` of SplitMix64 (Steele, Lea and Flood, 2014).
constexpr uint64_t random_bits(uint64_t key, uint64_t counter) {
  uint64_t z = key + (counter + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

// In [0, 1), with all the precision that T has just below 1.
template <class T>
T to_uniform(uint64_t bits) {
  constexpr int kDigits = std::numeric_limits<T>::digits;
  return static_cast<T>(static_cast<int64_t>(bits >> (64 - kDigits))) /
         static_cast<T>(int64_t{1} << kDigits);
}

// The Box-Muller transform of the two halves.
template <class T>
T to_normal(uint64_t bits) {
  const T radius = static_cast<T>((bits >> 32) + 1) * T(0x1p-32);
  const T turns = static_cast<T>(bits & 0xffffffff) * T(0x1p-32);
  return std::sqrt(-2 * std::log(radius)) *
         std::cos(2 * std::numbers::pi_v<T> * turns);
}

// In [0, range), with a bias below range / 2^64.
constexpr uint64_t to_range(uint64_t bits, uint64_t range) {
  return static_cast<uint64_t>((static_cast<__uint128_t>(bits) * range) >> 64);
}

}  // namespace tandem::internal
