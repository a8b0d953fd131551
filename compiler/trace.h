// Writes down invocations as they come. The words that it appends are both the
// key of the plan cache and the only record of the graph, which is decoded from
// them on a miss; so a plan cannot depend on anything that its key lacks.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/graph.h"
#include "tensor/invocation.h"
#include "tensor/recorder.h"

namespace tandem::internal::compiler {

using Buffers = std::vector<std::shared_ptr<Buffer>>;  // Indexed by value.

// It holds the buffers that it reads but no storage, so storages die when they
// would have died eagerly. Those left at the end are the outputs.
class Trace {
 public:
  // Marks the output's storage as pending in `owner`.
  void append(const Invocation& invocation, const Recorder& owner);

  int64_t op_count() const { return op_count_; }

  // The memory of all inputs, and of those that nothing but this keeps alive.
  int64_t input_bytes() const { return input_bytes_; }
  int64_t pinned_bytes() const;

  // Ends the trace, and returns its key.
  const Words& close();

  const Words& arguments() const { return arguments_; }
  Buffers& buffers() { return buffers_; }

  // After `close`, one of these ends the outputs' pending state.
  void deliver();
  void fail(const std::string& reason);

 private:
  struct Input {
    std::weak_ptr<Storage> storage;
    int value;
  };

  int value_of(const std::shared_ptr<Storage>& storage);
  int new_value(std::shared_ptr<Buffer> buffer);
  void append_use(const Array& array, int value, bool shares_offset);

  Words words_;
  Words arguments_;
  Buffers buffers_;
  absl::flat_hash_map<const Buffer*, Input> inputs_;
  std::vector<std::weak_ptr<Storage>> written_;
  std::vector<std::shared_ptr<Storage>> outputs_;
  int64_t op_count_ = 0;
  int64_t input_bytes_ = 0;
};

Graph decode_graph(const Words& key);

}  // namespace tandem::internal::compiler
