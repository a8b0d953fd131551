// Turns the heap's std::bad_alloc into the `Error` that users are promised.
#pragma once

#include <new>

#include "tensor/device.h"
#include "tensor/dtype.h"

namespace tandem::internal {

// It works even if no memory is left for the message.
[[noreturn]] void fail_out_of_host_memory(const char* op);

// Returns what `work` does.
template <class Work>
decltype(auto) using_host_memory(const char* op, Work&& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    fail_out_of_host_memory(op);
  }
}

// Throws if these elements could never fit on the device.
void check_fits(int64_t count, DType dtype, Device device);

}  // namespace tandem::internal
