#include "compiler/record/pending_trace.h"

#include <new>
#include <ranges>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/inlined_vector.h"
#include "tensor/trace/replay.h"

namespace tandem::internal::compiler {
namespace {

// A copy of the reason for a failure, which may be that the heap is full.
std::shared_ptr<const std::string> keep(std::string_view reason) noexcept {
  try {
    return std::make_shared<const std::string>(reason);
  } catch (const std::bad_alloc&) {
    static const absl::NoDestructor<std::string> kFitsInline("out of memory");
    return {std::shared_ptr<void>(), kFitsInline.get()};
  }
}

}  // namespace

void PendingTrace::reserve(const Sizes& sizes) {
  trace_.words.reserve(sizes.words);
  trace_.immediates.reserve(sizes.immediates);
  buffers_.reserve(sizes.values);
  trace_.origins.reserve(sizes.values);
  input_numbers_.reserve(sizes.inputs + 1);
  inputs_.reserve(sizes.inputs);
  written_.reserve(sizes.written);
}

void PendingTrace::append(const OpCall& call, const Recorder& owner) {
  const Storage& storage = *call.output().storage();
  const bool is_first = !storage.pending();
  const bool is_new =
      is_first && (storage.buffer == nullptr || storage.failure != nullptr);
  Rewind rewind(*this);
  absl::InlinedVector<int, 8> inputs;
  for (const Operand& input : call.inputs) {
    inputs.push_back(input.array ? value_of(input.array->storage()) : kNone);
  }
  int value = trace_.append(call, inputs,
                            is_new ? kNone : value_of(call.output().storage()));
  if (is_first) {
    for (const Array& output : call.outputs) {
      written_.push_back({output.storage(), is_new});
    }
  }
  rewind.keep();
  for (const Array& output : call.outputs) {
    make_pending(*output.storage(), value++, owner);
  }
  ++op_count_;
}

void PendingTrace::make_pending(Storage& storage, int value,
                                const Recorder& owner) {
  storage.recorder.store(&owner, std::memory_order_release);
  storage.buffer = nullptr;
  storage.failure = nullptr;
  storage.value = value;
}

int PendingTrace::value_of(const std::shared_ptr<Storage>& storage) {
  if (storage->pending()) {
    return storage->value;
  }
  const size_t number = input_numbers_.number(storage->buffer.get());
  while (number >= inputs_.size()) {
    inputs_.emplace_back();
  }
  Input& input = inputs_[number];
  if (input.value == kNone) {
    const int value = trace_.add_input();
    buffers_.resize(value + 1);
    buffers_[value] = storage->buffer;
    input = {storage, value};
    input_bytes_ += storage->bytes();
  }
  return input.value;
}

std::optional<Array> PendingTrace::evaluate_early(const Array& array) const {
  const Storage& storage = *array.storage();
  if (!storage.pending()) {
    return array;
  }
  if (trace_.origins[storage.value].cost == Trace::kCostly) {
    return std::nullopt;
  }
  const auto blank = [&](DType dtype, int64_t size) {
    return Array::blank(row_major({size}), dtype, storage.device);
  };
  const Array result = blank(storage.dtype, storage.size);
  HashMap<int, Array> arrays{{storage.value, result}};
  const auto add_if_input = [&](int value, DType dtype, int64_t size) {
    if (value != kNone && trace_.is_input(value)) {
      (arrays[value] = blank(dtype, size)).storage()->buffer = buffers_[value];
    }
  };
  const std::vector<TracedOp> ops = ops_behind(trace_, {storage.value});
  for (const TracedOp& op : ops) {
    add_if_input(op.base(), op.spec.output().dtype, op.outputs[0].storage_size);
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      add_if_input(op.inputs[i].value, op.spec.inputs[i].dtype,
                   op.inputs[i].storage_size);
    }
  }
  const RecorderScope eager(nullptr);
  replay(trace_, ops, std::move(arrays));
  return result.view(array.layout(), array.offset());
}

int64_t PendingTrace::pinned_bytes() const {
  int64_t bytes = 0;
  for (const auto& [storage, value] : inputs_) {
    bytes += value != kNone && storage.expired() ? buffers_[value]->bytes() : 0;
  }
  return bytes;
}

const Key& PendingTrace::close() {
  Key& key = trace_.words;
  buffers_.resize(trace_.origins.size());
  outputs_.reserve(written_.size());
  for (const Written& written : written_) {
    if (std::shared_ptr<Storage> storage = written.storage.lock()) {
      key.push_back(storage->value);
      outputs_.push_back(std::move(storage));
    }
  }
  key.push_back(std::ssize(outputs_));
  return key;
}

void PendingTrace::deliver() {
  for (const std::shared_ptr<Storage>& storage : outputs_) {
    storage->buffer = std::move(buffers_[storage->value]);
    storage->recorder.store(nullptr, std::memory_order_release);
  }
}

void PendingTrace::fail(std::string_view reason, bool at_check) noexcept {
  const std::shared_ptr<const std::string> failure = keep(reason);
  for (const Written& written : written_) {
    const std::shared_ptr<Storage> storage = written.storage.lock();
    if (storage == nullptr) {
      continue;
    }
    int& value = storage->value;
    while (value != kNone && buffer_of(value) == nullptr) {
      value =
          written.is_new && !at_check ? kNone : trace_.origins[value].previous;
    }
    if (value == kNone) {
      storage->failure = failure;
    } else {
      storage->buffer = std::move(buffers_[value]);
    }
  }
  for (Undo& undo : std::views::reverse(undos_)) {
    const std::shared_ptr<Storage> storage = undo.storage.lock();
    if (storage != nullptr && storage->value < undo.value) {
      undo.action();
    }
  }
  for (const Written& written : written_) {
    if (const std::shared_ptr<Storage> storage = written.storage.lock()) {
      storage->recorder.store(nullptr, std::memory_order_release);
    }
  }
}

}  // namespace tandem::internal::compiler
