// Rebuilds the tensors and arrays of a pickle. The usual tensor is the call
//
//   torch._utils._rebuild_tensor_v2(storage, offset, shape, strides, ...)
//
// and a storage is a persistent id, whose bytes lie elsewhere in the file:
//
//   ("storage", torch.FloatStorage, key, "cpu", length)
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "nn/io/file/input_file.h"
#include "nn/io/weights/entries.h"
#include "nn/io/weights/pickle.h"
#include "nn/io/weights/stored_array.h"

namespace tandem::internal {

struct PickledStorage {
  // Throws unless `id` is a storage of a known type.
  PickledStorage(const InputFile& file, const PickledValue& id);

  std::string key;
  ElementType type;
  uint64_t length;  // In elements.
  uint64_t bytes;
};

bool is_storage(const PickledValue& value);

// A tensor of any layout, a bare storage, or a NumPy array or scalar.
bool is_tensor(const PickledValue& value);

struct StorageSource {
  std::function<std::vector<uint8_t>(const PickledStorage&)> read;
  bool big_endian = false;
};

class PickledTensors {
 public:
  PickledTensors(const InputFile& file, const Pickle& pickle,
                 StorageSource source);

  // is_tensor() must hold for `value`. `key` names it in errors.
  const Entry& rebuild(const PickledValue& value, std::string_view key);

  // Whether it has been rebuilt, by itself or as a part of another.
  bool has_rebuilt(const PickledValue& value) const {
    return entries_.contains(&value);
  }

 private:
  // A storage of bytes may be decoded as several types.
  struct StorageInUse {
    PickledStorage storage;
    std::vector<std::pair<ElementType, Entry>> elements;
  };

  using Items = std::vector<const PickledValue*>;

  Entry from_call(std::string_view callee, const Items& arguments);
  Entry dense(const Items& arguments, bool has_dtype);
  Entry quantized(const Items& arguments);
  Entry sparse(const Items& arguments);
  Entry nested(const Items& arguments);
  Entry part(const PickledValue& value);
  Entry elements(const PickledStorage& storage, ElementType type);
  Tensor view(const Tensor& elements, uint64_t offset,
              const std::vector<uint64_t>& sizes,
              const std::vector<uint64_t>& strides);

  uint64_t count(const PickledValue& number) const;
  std::vector<uint64_t> counts(const PickledValue& list) const;
  void note_copy(uint64_t elements);
  void require(bool well_formed) const;

  const InputFile& file_;
  StorageSource source_;
  std::string where_;  // Such as ` for "weight"`.
  absl::node_hash_map<const PickledValue*, Entry> entries_;
  absl::flat_hash_map<std::string, StorageInUse> storages_;  // By key.
  // Elements materialised so far: by copying, and by densifying sparse tensors.
  // Past the limit a copy throws, while a sparse tensor loads as its parts.
  uint64_t copied_ = 0, filled_ = 0, max_copied_;
};

// Finds every tensor and array in a pickle, and names it by the path to it.

// Adds them to `entries`, with keys below `root`, which may be "".
void list_pickle(const InputFile& file, const Pickle& pickle,
                 StorageSource storages, const std::string& root,
                 Entries& entries);

}  // namespace tandem::internal
