// The collectives for tensors on the CPU. Each works in place on a dense
// tensor.
#pragma once

#include <cstddef>
#include <span>

#include "autograd/tensor.h"
#include "nn/distributed/reduce_op.h"
#include "nn/distributed/transport.h"

namespace tandem::internal {

// `rows` has one of equal length for each rank.
void all_gather_bytes(Transport& transport, const char* call,
                      std::span<std::byte> rows, bool outwaits_work = false);

void broadcast_bytes(Transport& transport, const char* call,
                     std::span<std::byte> bytes, int source);

// Each element is reduced by one rank, in a fixed order, and a half type in
// float32. So all ranks get the same bits, whatever hosts they are on.
void all_reduce_on_host(Transport& transport, const char* call,
                        const Tensor& tensor, distributed::ReduceOp op);

std::span<std::byte> bytes_of(const Tensor& dense);

}  // namespace tandem::internal
