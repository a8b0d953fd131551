// libgomp ends the process if it cannot start a thread, as when there is no
// memory for a stack. So plain threads are tried first, whose failure can be
// reported, and whose stacks the C library then keeps for libgomp's.
#pragma once

namespace tandem::internal::cpu {

// Throws unless this thread's next parallel region can have its team. Only a
// team larger than any before costs anything.
void probe_threads();

// To be called when this thread's pool has ended.
void forget_probed_threads();

}  // namespace tandem::internal::cpu
