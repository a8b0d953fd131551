// Finds every tensor and array in a pickle, and names it by the path to it.
#pragma once

#include <string>

#include "nn/io/file/input_file.h"
#include "nn/io/weights/entries.h"
#include "nn/io/weights/pickle.h"
#include "nn/io/weights/pickled_tensors.h"

namespace tandem::internal {

// Adds them to `entries`, with keys below `root`, which may be "".
void list_pickle(const InputFile& file, const Pickle& pickle,
                 StorageSource storages, const std::string& root,
                 Entries& entries);

}  // namespace tandem::internal
