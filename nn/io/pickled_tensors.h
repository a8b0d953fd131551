// Finds the tensors in a pickle that torch.save wrote. Each is the call
//
//   torch._utils._rebuild_tensor_v2(storage, offset, shape, strides, ...)
//
// and a storage is a persistent id, whose bytes lie elsewhere in the file:
//
//   ("storage", torch.FloatStorage, key, "cpu", length)
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "nn/io/input_file.h"
#include "nn/io/pickle.h"
#include "nn/io/stored_array.h"

namespace tandem::internal {

struct PickledStorage {
  std::string key;
  Stored type;
  uint64_t length;  // In elements.
};

struct PickledTensor {
  std::string name;  // The dotted path to it.
  PickledStorage storage;
  uint64_t offset;
  std::vector<uint64_t> sizes, strides;
};

// Those in dicts, lists and tuples. Their numbers are not yet checked against
// each other.
std::vector<PickledTensor> find_tensors(const InputFile& file,
                                        const Pickle& pickle);

// All storages by key, also those of the objects that find_tensors() passes
// over.
std::map<std::string, PickledStorage> find_storages(const InputFile& file,
                                                    const Pickle& pickle);

}  // namespace tandem::internal
