// The checks of this folder run on Device::cuda(), whatever that is: a GPU in
// gpu_check, and the emulator in the tests.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cuda/backend.h"
#include "gtest/gtest.h"
#include "tandem.h"

namespace tandem::test {

inline const Device kGpu = Device::cuda();

inline internal::cuda::Gpu& gpu() { return internal::cuda::gpu(kGpu); }

// Turns TF32 off, so that results can be held to float32's precision.
class OnGpu : public testing::Test {
 protected:
  OnGpu() {
    cuda::set_settings({.conv_allow_tf32 = false});
    manual_seed(0);
    gpu().memory.set_poisoning(false);
    gpu().memory.allocator().set_caching(true);
  }
};

// Also fills new tensors with NaNs, so that an element left unwritten shows.
class OnPoisonedGpu : public OnGpu {
 protected:
  OnPoisonedGpu() { gpu().memory.set_poisoning(true); }
};

// Also frees each at once, so that a stale pointer shows. This is slow.
class OnStrictGpu : public OnPoisonedGpu {
 protected:
  OnStrictGpu() { gpu().memory.allocator().set_caching(false); }
};

// Draws from the CPU's generator.
inline int64_t one_of(const std::vector<int64_t>& choices) {
  return choices[randint(std::ssize(choices), {}).item<int64_t>()];
}

// Whole numbers, so that every sum is exact in any order.
inline Tensor small_integers(const Shape& shape, DType dtype, Device device) {
  return randint(-3, 4, shape, {.device = device}).to(dtype);
}

// Whether they agree within the op table's tolerance for their type.
testing::AssertionResult agree(const Tensor& actual, const Tensor& expected);

// `f` gets the device, and draws the same random numbers on each.
void expect_as_on_cpu(const std::function<Tensors(Device)>& f,
                      bool compiled = false);

}  // namespace tandem::test
