// A primitive reads and writes strided views of flat storages, and ONNX has
// only whole tensors that never change. This translates between the two.
//
// A storage's contents are a value together with the layout that the value has
// in the storage. A convolution's result is thus NCHW to ONNX although it is
// channels-last here, and an op that reads it as it was written needs no node.
// Other views become Transpose, Reshape and Slice, or at worst Gather.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "nn/export/onnx/graph.h"
#include "tensor/runtime/recorder.h"

namespace tandem::internal::onnx {

class Memory {
 public:
  // The storages that are written count as pending in `owner`.
  Memory(Graph& graph, const Recorder& owner) : graph_(graph), owner_(owner) {}
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  // Storages that had values keep them. New ones are marked as having none.
  ~Memory();

  Value read(const Array& view);
  // The same, but with size 1 in the dimensions along which it repeats.
  Value read_unexpanded(const Array& view);

  // `value` is converted and broadcast to fit.
  void write(const Array& view, const Value& value);

  // An op that wrote to a storage that had a value before and is still alive,
  // or null.
  const char* lasting_write() const;

 private:
  struct Part {
    Value value;
    Layout layout;
    int64_t offset = 0;
  };
  struct Contents {
    std::weak_ptr<Storage> storage;
    std::optional<Part> whole;
    std::vector<Part> writes;  // To parts of it, since `whole`.
    std::vector<Part> reads;   // The latest few, since the last write.
    const char* first_writer = nullptr;
    int64_t version = 0;  // The storage's, before that.
  };

  Contents& contents_of(const Array& view);
  Value extract(const Part& whole, const Array& view);
  Value constant(const Array& view);
  const Part& settle(Contents& contents, const Array& view);
  std::optional<Part> concatenate(const std::vector<Part>& parts, int64_t size);
  Value flatten(const Part& whole);
  std::optional<Value> carve(Value flat, const Layout& layout, int64_t offset);
  Value offsets(const Layout& layout, int64_t offset);

  Graph& graph_;
  const Recorder& owner_;
  std::map<const Storage*, Contents> contents_;
  // By buffer, offset, shape and strides.
  std::map<std::tuple<const Buffer*, int64_t, Integers, Integers>, Value>
      constants_;
};

}  // namespace tandem::internal::onnx
