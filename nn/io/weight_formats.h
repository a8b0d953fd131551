// The formats behind load_weights(). Each reader fails in the name of `file`.
#pragma once

#include <map>
#include <string>

#include "nn/io/input_file.h"
#include "nn/io/zip_archive.h"
#include "nn/state_dict.h"

namespace tandem::internal {

// What torch.save writes since PyTorch 1.6. `folder` holds its members, and
// ends in a slash.
StateDict read_torch_zip(const InputFile& file, const ZipArchive& archive,
                         const std::string& folder);

// What it wrote before.
StateDict read_torch_stream(InputFile& file);

// One array of an .npz. It is undefined for text, dates, records and objects.
Tensor read_npz_member(InputFile& file);

// The "weight_map" of a JSON index: for each key, the name of its file.
std::map<std::string, std::string> read_shard_index(InputFile& file);

}  // namespace tandem::internal
