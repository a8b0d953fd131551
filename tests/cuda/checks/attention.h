// What the checks of attention share.
#pragma once

#include <string>

#include "tests/cuda/checks/device.h"

namespace tandem::test {

// One call of attention, with its tensors on the CPU.
struct AttentionCall {
  // Normal random numbers: a query [B, H, L, E], and a key and a value of
  // `key`.
  static AttentionCall random(const Shape& query, const Shape& key,
                              nn::AttentionOptions options = {});

  Tensors operands;  // The query, key and value.
  nn::AttentionOptions options;
};

// The result, and the gradients of a fixed weighted sum of it.
Tensors attend_and_differentiate(const Tensors& operands,
                                 const nn::AttentionOptions& options);

// Whether this GPU and the settings allow cuDNN's fused kernels.
bool has_fused_kernels();

// Whether a compiled function, by its explain(), runs attention on cuDNN.
bool runs_fused(const std::string& explanation);

enum class AttentionPath : uint8_t { kBlocks, kFused, kEither };

// Compares the GPU in `dtype`, eager and compiled, with the CPU's composite in
// float64 on the same rounded operands. `path` is that of the forward pass, on
// a GPU that has fused kernels.
void expect_as_composite(const AttentionCall& call, DType dtype,
                         AttentionPath path);

// Whether every element is within the rounding of `actual`'s type, as a share
// of the largest that is expected.
testing::AssertionResult is_near(const Tensor& actual, const Tensor& expected);

// The most bytes that a forward and backward pass of causal attention with a
// padding mask adds to its operands, for two heads of `length` queries and
// keys.
int64_t attention_peak_bytes(int64_t length, DType dtype, bool compiled);

class Attention : public OnPoisonedGpu {
 protected:
  void TearDown() override {
    EXPECT_EQ(gpu().stream.graph_counts().failures, failures_)
        << gpu().stream.take_refusal();
  }

 private:
  int64_t failures_ = gpu().stream.graph_counts().failures;
};

}  // namespace tandem::test
