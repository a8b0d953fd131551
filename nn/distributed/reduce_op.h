#pragma once

namespace tandem::distributed {

// kAvg needs a floating-point type.
enum class ReduceOp { kSum, kAvg, kProduct, kMin, kMax };

}  // namespace tandem::distributed
