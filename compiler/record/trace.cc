#include "compiler/record/trace.h"

#include <new>
#include <ranges>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"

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

void Trace::append(const OpCall& call, const Recorder& owner) {
  if (op_count_ == 0) {  // Room for a small model, without many doublings.
    constexpr size_t kOps = 256;
    key_.reserve(24 * kOps);
    immediates_.reserve(kOps);
    buffers_.reserve(2 * kOps);
    previous_.reserve(2 * kOps);
    written_.reserve(kOps);
    inputs_.reserve(kOps / 4);
  }
  const Storage& storage = *call.output().storage();
  const bool is_first = !storage.pending();
  const bool is_new =
      is_first && (storage.buffer == nullptr || storage.failure != nullptr);
  // A value that the key does not mention does no harm.
  absl::Cleanup rewind = [&, words = key_.size(), written = written_.size(),
                          immediates = immediates_.size()] {
    key_.resize(words);
    written_.resize(written);
    immediates_.resize(immediates);
    previous_.resize(buffers_.size());
  };
  int value = encode(call, is_new);
  if (is_first) {
    for (const Array& output : call.outputs) {
      written_.push_back({output.storage(), is_new});
    }
  }
  std::move(rewind).Cancel();
  for (const Array& output : call.outputs) {
    Storage& written = *output.storage();
    if (is_first) {
      written.recorder.store(&owner, std::memory_order_release);
      written.buffer = nullptr;
      written.failure = nullptr;
    }
    written.value = value++;
  }
  ++op_count_;
}

int Trace::encode(const OpCall& call, bool is_new) {
  const Array& output = call.output();
  absl::InlinedVector<int, 3> values;
  for (const Operand& input : call.inputs) {
    values.push_back(input.array ? value_of(input.array->storage()) : kNone);
  }
  const int previous = is_new ? kNone : value_of(output.storage());
  const int result = new_value(nullptr, previous);

  call.encode(key_);
  key_.push_back(output.device().index());
  key_.push_back(previous);
  append_ref(output, result,
             call.replaces_storage() ? Reach::kWhole : Reach::kPart);
  for (const Array& further : call.outputs.subspan(1)) {
    append_ref(further, new_value(nullptr), Reach::kWhole);
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (const Array* array = call.inputs[i].array) {
      append_ref(*array, values[i],
                 array->covers_storage()                ? Reach::kWhole
                 : array->storage() == output.storage() ? Reach::kPartOfOutput
                                                        : Reach::kPart);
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
  Input& input = inputs_[storage->buffer.get()];
  if (input.value == kNone) {
    input = {storage, new_value(storage->buffer)};
    input_bytes_ += storage->bytes();
  }
  return input.value;
}

int Trace::new_value(std::shared_ptr<Buffer> buffer, int previous) {
  previous_.push_back(previous);
  buffers_.push_back(std::move(buffer));
  return static_cast<int>(buffers_.size()) - 1;
}

void Trace::append_ref(const Array& array, int value, Reach reach) {
  key_.push_back(value);
  key_.push_back(array.storage()->size);
  key_.push_back(static_cast<int64_t>(reach));
  if (reach == Reach::kPart) {
    immediates_.push_back(array.offset());
  }
}

int64_t Trace::pinned_bytes() const {
  int64_t bytes = 0;
  for (const auto& [buffer, input] : inputs_) {
    bytes += input.storage.expired() ? buffer->bytes() : 0;
  }
  return bytes;
}

const Key& Trace::close() {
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
      value = written.is_new && !at_check ? kNone : previous_[value];
    }
    if (value == kNone) {
      storage->failure = failure;
    } else {
      storage->buffer = std::move(buffers_[value]);
    }
  }
  for (const Undo& undo : std::views::reverse(undos_)) {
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
