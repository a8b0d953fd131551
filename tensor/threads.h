// How many threads share the CPU work that the calling thread starts. Each
// thread of a program has its own count, which begins as OMP_NUM_THREADS, or
// else as the number of cores.
#pragma once

#include <cstdint>

namespace tandem {

int64_t get_num_threads();
void set_num_threads(int64_t count);  // From 1 to 1024.

}  // namespace tandem
