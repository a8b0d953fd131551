// The readers behind load_weights(). Each reports errors through `file.fail()`.
#pragma once

#include <map>
#include <string>

#include "nn/io/file/input_file.h"
#include "nn/io/safetensors.h"
#include "nn/io/weights/entries.h"
#include "nn/io/weights/zip_archive.h"

namespace tandem::internal {

// What torch.save writes since PyTorch 1.6, and torch.jit.save. `folder` holds
// its members, and ends in a slash.
Entries read_torch_zip(const InputFile& file, const ZipArchive& archive,
                       const std::string& folder);

// The legacy format, which torch.save wrote before PyTorch 1.6.
Entries read_torch_stream(InputFile& file);

Entries read_safetensors(InputFile& file, SafetensorsMetadata& metadata);

// Adds one array of an .npz, or the arrays among its Python objects.
void read_npz_member(const InputFile& file, InputFile& member,
                     const std::string& key, Entries& entries);

// The "weight_map" of a JSON index: for each key, the name of its file.
std::map<std::string, std::string> read_shard_index(InputFile& file);

}  // namespace tandem::internal
