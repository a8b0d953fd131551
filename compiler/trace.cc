// A key is a list of ops, then the output values, then their number. An op is:
//
//   its call, its device, the value that its output's storage had before,
//   and for each array operand, output first: value, storage size, `Reach`.
//
// Values are numbered as they appear, and arguments as they are needed.
#include "compiler/trace.h"

#include <utility>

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
  explicit Decoder(const Words& key) : cursor_(key.data()) {
    const int64_t* end = key.data() + key.size() - 1;
    const int64_t* outputs = end - *end;
    while (cursor_ != outputs) {
      decode_node();
    }
    graph.outputs.assign(outputs, end);
  }

  Graph graph;

 private:
  int next() { return static_cast<int>(*cursor_++); }

  void decode_node() {
    Graph::Node node{decode(cursor_)};
    const int index = next();
    const Device device = index < 0 ? Device::cpu() : Device::cuda(index);
    const int previous = next();
    node.output = decode_use(node.call.output.dtype, device, kNone);
    for (const Operand& operand : node.call.inputs) {
      node.inputs.push_back(
          operand.is_scalar
              ? Use{kNone, arguments_++}
              : decode_use(operand.dtype, device, node.output.argument));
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

  Use decode_use(DType dtype, Device device, int output_argument) {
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
                   : reach == kPart ? arguments_++
                                    : output_argument};
  }

  const int64_t* cursor_;
  int arguments_ = 0;
};

}  // namespace

void Trace::append(const Invocation& invocation, const Recorder& owner) {
  if (op_count_ == 0) {  // Room for a small step, in place of many doublings.
    constexpr size_t kOps = 256;
    words_.reserve(24 * kOps);
    arguments_.reserve(kOps);
    buffers_.reserve(2 * kOps);
    written_.reserve(kOps);
    inputs_.reserve(kOps / 4);
  }
  const Array& output = invocation.output;
  Storage& storage = *output.storage();
  absl::InlinedVector<int, 3> values;
  for (const Argument& input : invocation.inputs) {
    values.push_back(input.array ? value_of(input.array->storage()) : kNone);
  }
  const bool blank = !storage.pending() && storage.buffer == nullptr;
  const int previous = blank ? kNone : value_of(output.storage());
  const int result = new_value(nullptr);

  invocation.encode(words_);
  words_.push_back(storage.device.index());
  words_.push_back(previous);
  append_use(output, result, /*shares_offset=*/false);
  for (size_t i = 0; i < values.size(); ++i) {
    if (const Array* array = invocation.inputs[i].array) {
      append_use(*array, values[i], array->storage() == output.storage());
    } else {
      arguments_.push_back(invocation.scalar_word(i));
    }
  }

  if (!storage.pending()) {
    written_.push_back(output.storage());
    storage.recorder.store(&owner, std::memory_order_release);
    storage.buffer = nullptr;
  }
  storage.value = result;
  ++op_count_;
}

int Trace::value_of(const std::shared_ptr<Storage>& storage) {
  if (storage->pending()) {
    return storage->value;
  }
  const auto [entry, is_new] = inputs_.try_emplace(storage->buffer.get());
  if (is_new) {
    entry->second = {storage, new_value(storage->buffer)};
    input_bytes_ += storage->bytes();
  }
  return entry->second.value;
}

int Trace::new_value(std::shared_ptr<Buffer> buffer) {
  buffers_.push_back(std::move(buffer));
  return static_cast<int>(buffers_.size()) - 1;
}

void Trace::append_use(const Array& array, int value, bool shares_offset) {
  const Reach reach = array.covers_storage() ? kWhole
                      : shares_offset        ? kPartOfOutput
                                             : kPart;
  words_.push_back(value);
  words_.push_back(array.storage()->size);
  words_.push_back(reach);
  if (reach == kPart) {
    arguments_.push_back(array.offset());
  }
}

int64_t Trace::pinned_bytes() const {
  int64_t bytes = 0;
  for (const auto& [buffer, input] : inputs_) {
    bytes += input.storage.expired() ? buffer->bytes() : 0;
  }
  return bytes;
}

const Words& Trace::close() {
  for (const std::weak_ptr<Storage>& written : written_) {
    if (std::shared_ptr<Storage> storage = written.lock()) {
      words_.push_back(storage->value);
      outputs_.push_back(std::move(storage));
    }
  }
  words_.push_back(std::ssize(outputs_));
  return words_;
}

void Trace::deliver() {
  for (const std::shared_ptr<Storage>& storage : outputs_) {
    storage->buffer = std::move(buffers_[storage->value]);
    storage->recorder.store(nullptr, std::memory_order_release);
  }
}

void Trace::fail(const std::string& reason) {
  const auto failure = std::make_shared<const std::string>(reason);
  for (const std::shared_ptr<Storage>& storage : outputs_) {
    storage->failure = failure;
    storage->recorder.store(nullptr, std::memory_order_release);
  }
}

Graph decode_graph(const Words& key) { return Decoder(key).graph; }

}  // namespace tandem::internal::compiler
