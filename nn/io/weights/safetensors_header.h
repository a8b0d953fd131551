// The JSON that opens a safetensors file:
//
//   {"__metadata__": {"format": "pt"},
//    "weight": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}}
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "nn/io/file/input_file.h"
#include "nn/io/safetensors.h"
#include "nn/io/weights/stored_array.h"

namespace tandem::internal {

struct SafetensorsHeader {
  struct Member {
    std::string name;
    StoredArray array;
    // Such as F4, if its elements are not whole bytes. `array` is then those.
    std::string packed_type;
  };

  // Throws, in the name of `file`, unless the text keeps every rule.
  static SafetensorsHeader parse(const InputFile& file,
                                 std::span<const uint8_t> text);

  // The text for a new file, whose data must be the tensors of `order`.
  static std::string describe(const StateDict& state,
                              SafetensorsMetadata metadata,
                              std::vector<Tensor>& order);

  SafetensorsMetadata metadata;
  std::vector<Member> arrays;  // As the data lie.
  uint64_t data_bytes = 0;
};

}  // namespace tandem::internal
