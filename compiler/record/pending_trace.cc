#include "compiler/record/pending_trace.h"

#include <algorithm>
#include <new>
#include <ranges>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/inlined_vector.h"
#include "tensor/core/widened_call.h"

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

void Trace::reserve(const Sizes& sizes) {
  key_.reserve(sizes.words);
  immediates_.reserve(sizes.immediates);
  buffers_.reserve(sizes.values);
  origins_.reserve(sizes.values);
  input_numbers_.reserve(sizes.inputs + 1);
  inputs_.reserve(sizes.inputs);
  written_.reserve(sizes.written);
}

void Trace::append(const OpCall& call, const Recorder& owner) {
  const Storage& storage = *call.output().storage();
  const bool is_first = !storage.pending();
  const bool is_new =
      is_first && (storage.buffer == nullptr || storage.failure != nullptr);
  Rewind rewind(*this);
  int value = encode(call, is_new);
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

void Trace::make_pending(Storage& storage, int value, const Recorder& owner) {
  storage.recorder.store(&owner, std::memory_order_release);
  storage.buffer = nullptr;
  storage.failure = nullptr;
  storage.value = value;
}

int Trace::encode(const OpCall& call, bool is_new) {
  const Array& output = call.output();
  absl::InlinedVector<int, 8> values;
  for (const Operand& input : call.inputs) {
    values.push_back(input.array ? value_of(input.array->storage()) : kNone);
  }
  const int previous = is_new ? kNone : value_of(output.storage());
  const auto cost_of = [&](int value) {
    return value == kNone ? 0 : origins_[value].cost;
  };
  const bool is_heavy = is_product(call.op) || call.op == Op::kAttention;
  int cost = is_heavy ? kMaxEarlyOps + 1
                      : 1 + (call.replaces_storage() ? 0 : cost_of(previous));
  for (const int value : values) {
    cost += cost_of(value);
  }
  Origin origin{previous, std::min(cost, kMaxEarlyOps + 1),
                static_cast<int>(key_.size()),
                static_cast<int>(immediates_.size())};
  const int result = new_value(origin);
  origin.previous = kNone;

  call.encode(key_);
  encode_target(output.device(), previous, key_);
  append_ref(output, result, reach_of_output(call));
  for (const Array& further : call.outputs.subspan(1)) {
    append_ref(further, new_value(origin), Reach::kWhole);
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (const Array* array = call.inputs[i].array) {
      append_ref(*array, values[i], reach_of_input(call, *array));
    } else {
      immediates_.push_back(call.scalar_word(i));
    }
  }
  return result;
}

int Trace::value_of(const std::shared_ptr<Storage>& storage) {
  if (storage->pending()) {
    return storage->value;
  }
  const size_t number = input_numbers_.number(storage->buffer.get());
  while (number >= inputs_.size()) {
    inputs_.emplace_back();
  }
  Input& input = inputs_[number];
  if (input.value == kNone) {
    input.value = new_value({.cost = 0});
    input.storage = storage;
    buffers_.back() = storage->buffer;
    input_bytes_ += storage->bytes();
  }
  return input.value;
}

void Trace::append_ref(const Array& array, int value, Reach reach) {
  encode_ref(value, reach, array.storage()->size, key_);
  if (reach == Reach::kPart) {
    immediates_.push_back(array.offset());
  }
}

int64_t Trace::pinned_bytes() const {
  int64_t bytes = 0;
  for (const auto& [storage, value] : inputs_) {
    bytes += value != kNone && storage.expired() ? buffers_[value]->bytes() : 0;
  }
  return bytes;
}

const Key& Trace::close() {
  outputs_.reserve(written_.size());
  for (const Written& written : written_) {
    if (std::shared_ptr<Storage> storage = written.storage.lock()) {
      key_.push_back(storage->value);
      outputs_.push_back(std::move(storage));
    }
  }
  key_.push_back(std::ssize(outputs_));
  return key_;
}

void Trace::deliver() {
  for (const std::shared_ptr<Storage>& storage : outputs_) {
    storage->buffer = std::move(buffers_[storage->value]);
    storage->recorder.store(nullptr, std::memory_order_release);
  }
}

void Trace::fail(std::string_view reason, bool at_check) noexcept {
  const std::shared_ptr<const std::string> failure = keep(reason);
  for (const Written& written : written_) {
    const std::shared_ptr<Storage> storage = written.storage.lock();
    if (storage == nullptr) {
      continue;
    }
    int& value = storage->value;
    while (value != kNone && buffers_[value] == nullptr) {
      value = written.is_new && !at_check ? kNone : origins_[value].previous;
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
