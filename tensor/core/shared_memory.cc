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

// A copy, made at once, with the same strides: a routine may depend on them.
Array snapshot(const Array& array) {
  const int64_t span = array.numel() > 0 ? extent(array.layout()) : 0;
  const Array all =
      Array::blank(row_major({span}), array.dtype(), array.device());
  if (span > 0) {
    backend(array.device())
        .copy(array.data(), all.data(), all.storage()->bytes());
  }
  return all.view(array.layout());
}

// As when a batch is picked from a data set: the copy would cost far more than
// the op.
bool is_too_large_to_copy(const Array& input, const OpCall& call) {
  constexpr int64_t kFewElements = 1 << 16;
  const int64_t read =
      call.op == Op::kGather ? call.output().numel() : input.numel();
  return input.numel() > 0 && extent(input.layout()) > kFewElements + 4 * read;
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
  ++storage.buffer->sharers;
  storage.bounds.reset();
  backend(storage.device).synchronize();
  return data;
}

void stop_sharing(const Array& array) {
  // Other code may have left bools that are neither 0 nor 1.
  if (array.dtype() != DType::kBool) {
    --array.storage()->buffer->sharers;
  }
}

void record_with_shared_memory(const OpCall& call, Recorder& recorder) {
  if (call.output().storage()->is_shared()) {
    // Other storages may lie in the same memory, which a trace cannot know. So
    // this write happens at once, after the reads that came before.
    recorder.interrupt(
        "a write to shared memory, as from DLPack or from_blob()");
    return execute(call);
  }
  std::vector<Operand> inputs(call.inputs.begin(), call.inputs.end());
  std::vector<Array> copies(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Array* input = inputs[i].array;
    if (input == nullptr || !input->storage()->is_shared()) {
      continue;
    }
    if (is_too_large_to_copy(*input, call)) {
      recorder.interrupt("a read of a small part of much shared memory");
      return execute(call);
    }
    copies[i] = snapshot(*input);
    inputs[i] = copies[i];
  }
  OpCall changed = call;
  changed.inputs = inputs;
  recorder.record(changed);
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
