// What an instruction works on: the registers of 32 threads, and memory.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "tests/cuda/ptx/program.h"

namespace tandem::internal::cuda::ptx {

class AddressSpaces;

struct Warp {
  const Lanes& read(Slot slot) const {
    return (slot.is_constant ? constants : registers)[slot.index];
  }
  Lanes& write(Slot slot) const { return registers[slot.index]; }

  Lanes* registers;
  const Lanes* constants;
  AddressSpaces* memory;
  int first_thread;  // The number that lane 0 has in its block.
};

template <class T>
T from_bits(uint64_t bits) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(bits);
  } else if constexpr (std::is_same_v<T, bool>) {
    return (bits & 1) != 0;
  } else {
    return static_cast<T>(bits);
  }
}

// Extends the sign of a signed integer, as a load into a wider register must.
template <class T>
uint64_t to_bits(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<uint32_t>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<uint64_t>(value);
  } else {
    return static_cast<uint64_t>(value);
  }
}

}  // namespace tandem::internal::cuda::ptx
