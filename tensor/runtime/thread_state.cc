#include "tensor/runtime/thread_state.h"

#include "tensor/cpu/backend.h"

namespace tandem::internal {

constinit thread_local uint64_t eager_fingerprint = 0;
constinit thread_local ThreadState this_thread;

void keep_work_on_this_thread() { cpu::use_one_thread(); }

}  // namespace tandem::internal
