#include "tensor/core/shared_memory.h"

#include <array>
#include <functional>
#include <vector>

#include "tensor/core/apply.h"
#include "tensor/ops/ops.h"
#include "tensor/runtime/find_backend.h"
#include "tensor/runtime/recorder.h"

namespace tandem::internal {
namespace {

Array nonzero_bytes(const Array& bools) {
  const Array all = Array::blank(row_major({bools.storage()->size}),
                                 DType::kUInt8, bools.device());
  all.storage()->buffer = bools.storage()->buffer;
  const Array bytes = all.view(bools.layout(), bools.offset());
  return pointwise(Op::kNe, std::array<Operand, 2>{bytes, Scalar(0)});
}

}  // namespace

void* share_memory(const Array& array, const char* reason) {
  Storage& storage = *array.storage();
  storage.check_access(/*reads=*/true);
  // A recording may also hold reads of it, which must not see later writes.
  if (Recorder* recorder = current_recorder()) {
    recorder->interrupt(reason);
  }
  void* data = array.data();
  storage.buffer->shared = true;
  backend(storage.device).synchronize();
  return data;
}

bool overlap_in_shared_memory(const Storage& a, const Storage& b) {
  constexpr std::less<> kBefore;
  return a.is_shared() && b.is_shared() &&
         kBefore(a.buffer->data(), b.buffer->data() + b.bytes()) &&
         kBefore(b.buffer->data(), a.buffer->data() + a.bytes());
}

void apply_to_foreign_bools(const OpCall& call) {
  std::vector<Operand> inputs(call.inputs.begin(), call.inputs.end());
  std::vector<Array> copies(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (has_foreign_bools(inputs[i].array)) {
      copies[i] = nonzero_bytes(*inputs[i].array);
      inputs[i] = copies[i];
    }
  }
  OpCall changed = call;
  changed.inputs = inputs;
  apply(changed);
}

}  // namespace tandem::internal
