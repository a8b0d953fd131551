// One workspace for all the threads of a routine. An allocation for each of
// their arrays would be a serial stretch that grows with the threads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/cpu/process/host_memory.h"
#include "tensor/ir/layout.h"

namespace tandem::internal::cpu {

// Hands out consecutive arrays, each aligned to a cache line. Without memory it
// only adds up their sizes.
class ScratchCutter {
 public:
  explicit ScratchCutter(std::byte* memory = nullptr) : memory_(memory) {}

  std::byte* bytes(int64_t count) {
    std::byte* array = memory_ != nullptr ? memory_ + used_ : nullptr;
    used_ += padded_to(count, kCacheLine);
    return array;
  }
  float* floats(int64_t count) {
    return reinterpret_cast<float*>(bytes(count * int64_t{sizeof(float)}));
  }

  int64_t used() const { return used_; }

 private:
  std::byte* memory_;
  int64_t used_ = 0;
};

// Room for `count` objects that are each made as T(arguments..., cutter), and
// whose constructors touch none of what they cut.
template <class T>
class Scratches {
 public:
  template <class... Arguments>
  explicit Scratches(int64_t count, const Arguments&... arguments)
      : each_(size_of_one(arguments...)),
        memory_(take_workspace(count * each_)) {}

  template <class... Arguments>
  T make(int64_t index, const Arguments&... arguments) const {
    ScratchCutter cutter(memory_.data() + index * each_);
    return T(arguments..., cutter);
  }

  int64_t spacing() const { return each_; }  // In bytes.

 private:
  template <class... Arguments>
  static int64_t size_of_one(const Arguments&... arguments) {
    ScratchCutter counter;
    [[maybe_unused]] const T trial(arguments..., counter);
    return counter.used();
  }

  int64_t each_;
  Buffer memory_;
};

}  // namespace tandem::internal::cpu
