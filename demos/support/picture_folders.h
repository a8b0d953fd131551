// Makes sense of a folder of pictures as people have them: which part is for
// training and which for testing, and what the classes are.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "nn/data/picture_files.h"

namespace tandem::demos {

using Folders = std::vector<internal::PictureFolder>;

struct FolderRules {
  std::string out;  // This run's --out.
  bool needs_classes = true;
  // Only `train` and its usual partners make a split, and every other folder is
  // a class, even an empty one. Runs whose checkpoints name no classes did so.
  bool literal = false;
};

struct SplitFolders {
  Folders training;
  Folders test;  // Empty if the folder is not split, or no classes are needed.
};

// Tries every picture, and leaves out with a warning each that cannot be read.
// So it makes no difference to a run when such a file is deleted. The demos'
// own samples are left out too. Throws if it is unclear how `root` is split.
SplitFolders read_folders(const std::string& root, const FolderRules& rules);

int64_t reading_threads();  // How many decode pictures at once.

}  // namespace tandem::demos
