// Weights in the safetensors format, which PyTorch reads and writes too.
//
//   model.load_state_dict(load_safetensors("model.safetensors"));
//   save_safetensors(model.state_dict(), "tuned.safetensors");
#pragma once

#include <map>
#include <string>

#include "nn/state_dict.h"

namespace tandem {

using SafetensorsMetadata = std::map<std::string, std::string>;

// Tensors keep their types, and are on the CPU. Integer types that tensors lack
// are widened. A file that breaks the format's rules is an Error that names it
// and the cause.
StateDict load_safetensors(const std::string& path);
SafetensorsMetadata load_safetensors_metadata(const std::string& path);

// The metadata gets "format": "pt" unless it has a format. The file appears
// whole or not at all: on an Error, what `path` held is untouched.
void save_safetensors(const StateDict& state, const std::string& path,
                      const SafetensorsMetadata& metadata = {});

namespace internal {

// Loads both the tensors and the metadata. Errors start with `operation`.
StateDict read_safetensors(const char* operation, const std::string& path,
                           SafetensorsMetadata& metadata);
void write_safetensors(const char* operation, const StateDict& state,
                       const std::string& path,
                       const SafetensorsMetadata& metadata);

}  // namespace internal
}  // namespace tandem
