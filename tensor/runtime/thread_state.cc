#include "tensor/runtime/thread_state.h"

#include "tensor/scalar.h"

namespace tandem::internal {

constinit thread_local uint64_t eager_fingerprint = 0;
constinit thread_local ThreadState this_thread;

void note_host_read() { ++eager_fingerprint; }

}  // namespace tandem::internal
