#include "tensor/anomaly.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <utility>

#include "tensor/fail.h"
#include "tensor/ops/ops.h"
#include "tensor/runtime/recorder.h"
#include "tensor/runtime/thread_state.h"

namespace tandem {

DetectAnomalyGuard::DetectAnomalyGuard()
    : previous_(
          std::exchange(internal::this_thread.detecting_anomalies, true)) {}
DetectAnomalyGuard::~DetectAnomalyGuard() {
  internal::this_thread.detecting_anomalies = previous_;
}

namespace internal {
namespace {

bool has_nan(const Operand& operand) {
  if (operand.array == nullptr) {
    return std::isnan(operand.scalar.to<double>());
  }
  const Array& array = *operand.array;
  if (!is_floating(array.dtype())) {
    return false;
  }
  if (is_half(array.dtype())) {
    const ThreadScope<&ThreadState::detecting_anomalies> off(false);
    return has_nan(copy(array, dense_like(array.layout()), DType::kFloat32));
  }
  // The search runs ops of its own, but none on floats that could make a NaN.
  const std::array<Operand, 2> twice{array, array};
  const Array any = reduce(Op::kMax, pointwise(Op::kNe, twice),
                           Shape::filled(array.rank(), 1));
  bool found = false;
  download(any, DType::kBool, &found, "anomaly detection");
  return found;
}

}  // namespace

bool detecting_anomalies() { return this_thread.detecting_anomalies; }

void execute_detecting(const OpCall& call, void (*execute)(const OpCall&)) {
  if (Recorder* recorder = current_recorder()) {
    recorder->interrupt("anomaly detection");
  }
  const RecorderScope eager(nullptr);
  // A scatter's output may have had a NaN already, and a check has no result.
  const auto is_float = [](const Array& a) { return is_floating(a.dtype()); };
  const bool can_make_nan = info(call.op).effect == Effect::kNone &&
                            std::ranges::any_of(call.outputs, is_float) &&
                            std::ranges::none_of(call.inputs, has_nan);
  execute(call);
  for (const Array& output : call.outputs) {
    if (can_make_nan && has_nan(output)) {
      fail("anomaly: ", info(call.op).name, " made a NaN in a result of shape ",
           output.shape(),
           this_thread.differentiated_op != nullptr
               ? concat(", in the backward pass of ",
                        this_thread.differentiated_op)
               : std::string());
    }
  }
}

}  // namespace internal
}  // namespace tandem
