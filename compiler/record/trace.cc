// A key is a list of ops, then the output values, then their number. An op is:
//
//   its call, its device, the value that its output's storage had before,
//   and for each array operand, output first: value, storage size, `Reach`.
//
// Values are numbered as they appear, and arguments as they are needed.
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

enum Reach : uint8_t {
  kWhole,
  kPart,
  kPartOfOutput,  // An in-place op's target, read at the output's own offset.
};

class Decoder {
 public:
  explicit Decoder(const Key& key) : cursor_(key.data()) {
    const int64_t* end = key.data() + key.size() - 1;
    const int64_t* outputs = end - *end;
    while (cursor_ != outputs) {
      decode_node();
    }
    graph.outputs.assign(outputs, end);
    const std::vector<int> producers = graph.producers();
    for (size_t value = 0; value < producers.size(); ++value) {
      graph.values[value].is_input = producers[value] == kNone;
    }
  }

  Graph graph;

 private:
  int next() { return static_cast<int>(*cursor_++); }

  void decode_node() {
    Graph::Node node{decode(cursor_)};
    const int index = next();
    const Device device = index < 0 ? Device::cpu() : Device::cuda(index);
    const int previous = next();
    node.output = decode_ref(node.spec.output.dtype, device, kNone);
    for (const OperandType& operand : node.spec.inputs) {
      node.inputs.push_back(
          operand.is_scalar
              ? ValueRef{kNone, immediates_++}
              : decode_ref(operand.dtype, device, node.output.immediate));
    }
    if (previous != kNone) {
      Value& output = graph.values[node.output.value];
      if (graph.values[previous].size == 0) {
        graph.values[previous] = {output.dtype, output.size, device, previous};
      }
      output.storage = graph.values[previous].storage;
      node.base = node.output.is_whole() ? kNone : previous;
    }
    graph.nodes.push_back(std::move(node));
  }

  ValueRef decode_ref(DType dtype, Device device, int output_immediate) {
    const int value = next();
    const int64_t size = *cursor_++;
    if (value >= std::ssize(graph.values)) {
      graph.values.resize(value + 1, {dtype, 0, device, kNone});
    }
    if (graph.values[value].size == 0) {
      graph.values[value] = {dtype, size, device, value};
    }
    const int reach = next();
    return {value, reach == kWhole  ? kNone
                   : reach == kPart ? immediates_++
                                    : output_immediate};
  }

  const int64_t* cursor_;
  int immediates_ = 0;
};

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
  if (op_count_ == 0) {  // Room for a small step, in place of many doublings.
    constexpr size_t kOps = 256;
    key_.reserve(24 * kOps);
    immediates_.reserve(kOps);
    buffers_.reserve(2 * kOps);
    previous_.reserve(2 * kOps);
    written_.reserve(kOps);
    inputs_.reserve(kOps / 4);
  }
  Storage& storage = *call.output.storage();
  const bool is_first = !storage.pending();
  const bool is_new =
      is_first && (storage.buffer == nullptr || storage.failure != nullptr);
  // A value that no word mentions does no harm.
  absl::Cleanup rewind = [&, words = key_.size(),
                          immediates = immediates_.size()] {
    key_.resize(words);
    immediates_.resize(immediates);
    previous_.resize(buffers_.size());
  };
  const int result = encode(call, is_new);
  if (is_first) {
    written_.push_back({call.output.storage(), is_new});
    storage.recorder.store(&owner, std::memory_order_release);
    storage.buffer = nullptr;
    storage.failure = nullptr;
  }
  std::move(rewind).Cancel();
  storage.value = result;
  ++op_count_;
}

int Trace::encode(const OpCall& call, bool is_new) {
  const Array& output = call.output;
  absl::InlinedVector<int, 3> values;
  for (const Operand& input : call.inputs) {
    values.push_back(input.array ? value_of(input.array->storage()) : kNone);
  }
  const int previous = is_new ? kNone : value_of(output.storage());
  const int result = new_value(nullptr, previous);

  call.encode(key_);
  key_.push_back(output.device().index());
  key_.push_back(previous);
  append_ref(output, result, call.replaces_storage() ? kWhole : kPart);
  for (size_t i = 0; i < values.size(); ++i) {
    if (const Array* array = call.inputs[i].array) {
      append_ref(*array, values[i],
                 array->covers_storage()                ? kWhole
                 : array->storage() == output.storage() ? kPartOfOutput
                                                        : kPart);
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

void Trace::append_ref(const Array& array, int value, int reach) {
  key_.push_back(value);
  key_.push_back(array.storage()->size);
  key_.push_back(reach);
  if (reach == kPart) {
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

Graph decode_graph(const Key& key) { return Decoder(key).graph; }

}  // namespace tandem::internal::compiler
