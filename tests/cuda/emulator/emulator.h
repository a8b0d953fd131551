// Two emulated GPUs, for tests. A binary that links this runs the real CUDA
// back end against it, through the tables that NVIDIA's libraries would have
// filled.
//
// It is as unforgiving as the documentation allows. Work runs only when the
// host waits for it, device addresses fault on the host, new memory holds NaNs,
// and a call that breaks a rule ends the process with a message. It shows
// nothing about speed, or about what NVIDIA's code does where its manuals are
// wrong.
//
// Kernels are compiled by the real NVRTC when one first has to run, and its PTX
// is interpreted (tests/cuda/ptx). A test that runs any should depend on
// `:needs_nvrtc`.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tensor/ir/op_spec.h"

namespace tandem::internal::cuda::emulator {

// In a rehearsal all device work is dropped, and every download gives zeros.
// The kernels that it loads are later compiled together, in half the time.
void set_rehearsing(bool rehearsing);
bool is_rehearsing();

// Makes the next plain launch of a kernel fail, as for want of memory.
void refuse_next_launch();

// For planting a bug: `edit` gets every source that is compiled from now on,
// with the prelude.
void edit_sources(void (*edit)(std::string& source));

// Everything loaded or planned so far. Sources lack the prelude.
std::vector<std::string> kernel_sources();
std::vector<OpSpec> convolutions();

// The sources as one program, without the prelude, in which the kernel of
// number i is `kernel<i>`.
std::string join_sources(const std::vector<std::string>& sources);

// Of the graph that was launched last.
struct GraphSize {
  int nodes = 0;
  int longest_path = 0;
};
GraphSize last_graph();

int64_t count_of_waits();  // Times that the host has waited for a device.

// What the next collectives of NCCL's stand-in meet, on this rank.
enum class Network {
  kSound,
  kSilent,  // They never end, and report nothing.
  kBroken,  // They never end, and ncclCommGetAsyncError reports an error.
};
void set_network(Network network);

// Counting at real sizes.

struct Card {
  int64_t bytes = 85'000'000'000;  // These are an H100's.
  int multiprocessors = 132;
};

// Makes both devices such a card, with nothing behind its addresses, and starts
// a rehearsal that cannot end. The back end reads a device's properties once,
// so call this before it first does. Later calls still move the limit at which
// cuMemAlloc fails.
void simulate(Card card);

// One kernel, copy, fill or library call.
struct CountedLaunch {
  std::string kind;    // "kernel", "copy", "fill", or a library's, like "gemm".
  std::string source;  // A kernel's, without the prelude.
  int64_t blocks = 0, threads_per_block = 0;
  int64_t bytes = 0;
  int64_t instructions = 0, float64_instructions = 0, integer_divisions = 0;
};

struct Counts {
  // Read from device memory or written to it. A library moves each operand
  // once, and traffic.h says how a kernel's bytes are estimated.
  int64_t own_bytes = 0;  // By Tandem's kernels, copies and fills.
  int64_t library_bytes = 0;

  // Of PTX, summed over threads. Remainders count as divisions.
  int64_t instructions = 0, float64_instructions = 0, integer_divisions = 0;

  // Products of over 10^9 multiply-adds with a line or a leading dimension
  // that is no multiple of 8, for which cuBLAS takes slow kernels.
  int64_t misaligned_matmuls = 0;

  int64_t allocations = 0, frees = 0;  // Calls of cuMemAlloc and cuMemFree.
  int64_t graph_launches = 0, node_updates = 0;
  int64_t plain_launches = 0;  // Outside graphs. Transfers are not launches.

  std::vector<CountedLaunch> launches;  // In order, in graphs or not.
};

// Counts the device work that `step` queues. It needs a rehearsal, and the
// kernels see zeros wherever they load.
Counts count(const std::function<void()>& step);

}  // namespace tandem::internal::cuda::emulator
