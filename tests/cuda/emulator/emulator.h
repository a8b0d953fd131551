// Two emulated GPUs, for tests. A binary that links this runs the real CUDA
// back end against it, through the tables that NVIDIA's libraries would have
// filled.
//
// It is as unforgiving as the documentation allows. Work runs only when the
// host waits for it, device addresses fault on the host, new memory holds NaNs,
// and a call that breaks a rule ends the process with a message. It shows
// nothing about speed, or about what NVIDIA's code does where its manuals are
// wrong.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tensor/ir/op_spec.h"

namespace tandem::internal::cuda::emulator {

// The order in which blocks, threads and a graph's nodes run. A missing barrier
// or edge often shows in only one.
void set_reversed(bool reversed);

// In a rehearsal all device work is dropped, and every download gives zeros.
// The kernels that it loads are later compiled together, which is many times
// faster.
void set_rehearsing(bool rehearsing);
bool is_rehearsing();

// Makes the next plain launch of a kernel fail, as for want of memory.
void refuse_next_launch();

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

}  // namespace tandem::internal::cuda::emulator
