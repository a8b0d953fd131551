#include "tensor/storage.h"

#include "tensor/fail.h"
#include "tensor/runtime/find_backend.h"
#include "tensor/runtime/recorder.h"
#include "tensor/runtime/recycled.h"

namespace tandem::internal {

void Storage::check_access(bool reads) const {
  const Recorder* owner = recorder.load(std::memory_order_acquire);
  if (owner != nullptr && owner != current_recorder()) {
    fail(
        "this tensor is still being computed by a compiled call on another "
        "thread; use it after that call has returned");
  }
  if (reads && failure != nullptr) {
    fail(
        "this tensor has no value, because the compiled call that was to "
        "make it failed: ",
        *failure);
  }
}

std::byte* Storage::data() {
  if (buffer == nullptr) {
    buffer = make_recycled<Buffer>(backend(device).allocator(), bytes());
  }
  return buffer->data();
}

}  // namespace tandem::internal
