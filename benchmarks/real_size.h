// Training steps of three well-known models, at the sizes that people train on
// one GPU. Their twins are in peers/real_size.py. A step takes gigabytes, so
// they are no part of workloads().
#pragma once

#include <array>
#include <cstdint>

#include "benchmarks/workloads.h"
#include "tandem.h"

namespace tandem::benchmarks {

inline constexpr int64_t kGpt2Batch = 16;
inline constexpr int64_t kResnet50Batch = 128;
inline constexpr int64_t kDcgan64Batch = 128;

// GPT-2 124M on sequences of 1,024 tokens, with AdamW and clipped gradients.
Step gpt2(Device device, int64_t batch = kGpt2Batch);

// ResNet-50 on 224x224 pictures of 1,000 classes, with SGD and momentum.
Step resnet50(Device device, int64_t batch = kResnet50Batch);

// The DCGAN of Radford et al. on 64x64 pictures, with Adam for each network.
Step dcgan64(Device device, int64_t batch = kDcgan64Batch);

struct RealSizeWorkload {
  const char* name;
  Step (*make)(Device device, int64_t batch);
  int64_t batch;
};

// The smallest comes first, so a run that ends for lack of memory loses least.
inline constexpr std::array kRealSizeWorkloads{
    RealSizeWorkload{"dcgan64", dcgan64, kDcgan64Batch},
    RealSizeWorkload{"resnet50", resnet50, kResnet50Batch},
    RealSizeWorkload{"gpt2", gpt2, kGpt2Batch}};

// The networks of those steps, on the CPU.
nn::Sequential make_gpt2();
nn::Sequential make_resnet50();
inline constexpr int64_t kResnet50Features = 2048;
nn::Sequential make_resnet50_body();  // Without the pooling and the head.
nn::Sequential make_dcgan64_generator();
nn::Sequential make_dcgan64_discriminator();

}  // namespace tandem::benchmarks
