// What this machine can do at best, on all its threads.
#pragma once

namespace tandem::benchmarks {

// Each function measures briefly, and returns a rate per second.
double peak_flops();      // Fused multiply-adds in registers, as two each.
double peak_bandwidth();  // Bytes read and written by adding two 64 MiB arrays.

}  // namespace tandem::benchmarks
