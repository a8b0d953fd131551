#include "tensor/threads.h"

#include "tensor/cpu/backend.h"
#include "tensor/fail.h"

namespace tandem {

int64_t get_num_threads() { return internal::cpu::thread_count(); }

void set_num_threads(int64_t count) {
  if (count < 1 || count > 1024) {
    internal::fail("set_num_threads: the count must be 1 to 1024, but is ",
                   count);
  }
  internal::cpu::set_thread_count(static_cast<int>(count));
}

}  // namespace tandem
