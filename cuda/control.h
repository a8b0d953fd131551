// Queries and settings for GPUs, as in `torch.cuda`. Using a GPU needs none of
// this:
//
//   model.to(Device::cuda());
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "tensor/device.h"

namespace tandem::cuda {

// These report no GPU unless the driver, NVRTC, cuBLAS and cuDNN all load.
bool is_available();
int device_count();

// These throw, saying what is missing, if the device cannot be used.
std::string get_device_name(Device device = Device::cuda());
// The major and minor version: {9, 0} for an H100.
std::pair<int64_t, int64_t> get_device_capability(
    Device device = Device::cuda());
// The card's free and total bytes. What Tandem has cached is not free.
std::pair<int64_t, int64_t> mem_get_info(Device device = Device::cuda());
// The bytes that Tandem holds, in use or cached.
int64_t memory_reserved(Device device = Device::cuda());
// Waits for all the work that has been queued. Reading a value does so too.
void synchronize(Device device = Device::cuda());
// Gives the memory that no tensor uses back to the driver.
void empty_cache(Device device = Device::cuda());

// Process-wide settings. Those that PyTorch also has keep its defaults.
struct Settings {
  // TF32 rounds float32 operands to 10 bits of mantissa, for the tensor cores.
  bool matmul_allow_tf32 = false;
  bool conv_allow_tf32 = true;
  // Uses only algorithms whose results repeat bit for bit.
  bool deterministic = false;
  // Replays a compiled plan that repeats as a CUDA graph.
  bool graphs = true;
  // Lets a graph's launches overlap, where they share no memory.
  bool graph_branches = true;
  // Times cuDNN's engines on each new convolution and takes the fastest, as
  // `cudnn.benchmark` does. `deterministic` overrules it.
  bool conv_benchmark = false;

  // The rest are optimisations. All but the last two change results only by
  // rounding. This one runs a convolution as a matmul if a single window covers
  // the whole image.
  bool conv_as_matmul = true;
  // Small kernels share a launch, and so do all of an optimizer's.
  bool shared_launches = true;
  // Kernels that work row by row, as in a softmax, share a launch.
  bool row_fusion = true;
  // The last block of a long reduction combines the partial results.
  bool single_launch_sums = true;
  // The checks of labels and indices in a compiled call synchronize only once.
  bool deferred_checks = true;
  // Matmuls, convolutions and attention take half types as they are, and not as
  // float32.
  bool half_tensor_cores = true;
  // Attention in a half type runs on cuDNN's fused kernels. Their dropout mask
  // is not the CPU's. `deterministic` overrules it.
  bool fused_attention = true;
};

// The environment variable TANDEM_CUDA_DISABLE is a comma-separated list of
// fields that stay false whatever the program sets.
Settings settings();
void set_settings(const Settings& settings);

}  // namespace tandem::cuda
