#include "tensor/runtime/thread_state.h"

namespace tandem::internal {

constinit thread_local uint64_t eager_fingerprint = 0;
constinit thread_local ThreadState this_thread;

}  // namespace tandem::internal
