// A descriptor of the cuDNN stand-in: typed attributes, by name.
#pragma once

#include <cstring>
#include <map>
#include <memory>
#include <vector>

#include "cuda/api/cudnn.h"
#include "tests/cuda/emulator/machine.h"

namespace tandem::internal::cuda::emulator {

struct Attributes {
  struct Value {
    cudnnBackendAttributeType_t type;
    std::vector<std::byte> bytes;
    // If that is its type.
    std::vector<std::weak_ptr<const Attributes>> descriptors;
  };

  bool has(cudnnBackendAttributeName_t name) const {
    return values.contains(name);
  }
  template <class T>
  std::vector<T> list(cudnnBackendAttributeName_t name,
                      cudnnBackendAttributeType_t type) const {
    return list<T>(name, type, find(name, type).bytes.size() / sizeof(T));
  }
  template <class T>
  std::vector<T> list(cudnnBackendAttributeName_t name,
                      cudnnBackendAttributeType_t type, size_t count) const {
    const Value& value = find(name, type);
    require(value.bytes.size() == count * sizeof(T),
            "an attribute must have the right length");
    std::vector<T> elements(count);
    std::memcpy(static_cast<void*>(elements.data()), value.bytes.data(),
                value.bytes.size());
    return elements;
  }
  template <class T>
  T one(cudnnBackendAttributeName_t name,
        cudnnBackendAttributeType_t type) const {
    return list<T>(name, type, 1)[0];
  }
  std::vector<int64_t> numbers(cudnnBackendAttributeName_t name,
                               size_t count) const {
    return list<int64_t>(name, CUDNN_TYPE_INT64, count);
  }
  std::vector<const Attributes*> children(
      cudnnBackendAttributeName_t name) const {
    std::vector<const Attributes*> all;
    for (const auto& each :
         find(name, CUDNN_TYPE_BACKEND_DESCRIPTOR).descriptors) {
      require(!each.expired(),
              "a descriptor must outlive those that it is set in");
      all.push_back(each.lock().get());
    }
    return all;
  }
  const Attributes& child(cudnnBackendAttributeName_t name) const {
    const std::vector<const Attributes*> all = children(name);
    require(all.size() == 1, "an attribute must have the right length");
    return *all[0];
  }
  const Value& find(cudnnBackendAttributeName_t name,
                    cudnnBackendAttributeType_t type) const {
    const auto found = values.find(name);
    require(found != values.end() && found->second.type == type,
            "a required attribute must be set, with the right type");
    return found->second;
  }

  cudnnBackendDescriptorType_t type;
  bool finalized = false;
  std::map<cudnnBackendAttributeName_t, Value> values;
  int engine = 0;  // Of an engine or its configuration.
};

}  // namespace tandem::internal::cuda::emulator
