// The checks of this folder run on Device::cuda(), whatever that is: a GPU in
// gpu_check, and the emulator in the tests.
#pragma once

#include <string>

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
  }
  void SetUp() override { gpu().memory.set_strict(false); }
};

// Also turns the allocator's cache off and fills new memory with NaNs, so that
// a stale pointer or an element left unwritten shows.
class OnStrictGpu : public OnGpu {
 protected:
  void SetUp() override { gpu().memory.set_strict(true); }
};

// Whether they agree within the op table's tolerance for their type.
testing::AssertionResult agree(const Tensor& actual, const Tensor& expected);

}  // namespace tandem::test
