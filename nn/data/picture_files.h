// Finds the pictures below a folder, by the rules in image_folder.h.
#pragma once

#include <string>
#include <vector>

namespace tandem::internal {

inline constexpr const char* kRootName = ".";

struct PictureFolder {
  std::string name;
  std::vector<std::string> paths;  // At any depth, in torchvision's order.
};

// One for each subfolder of `root`, empty or not, sorted by name. Pictures in
// `root` itself make a last one, named kRootName.
std::vector<PictureFolder> find_pictures(const std::string& root);

// Keeps only the folders that are classes: those with pictures, and `root`
// itself only if there is no other. Warns about any pictures that it drops.
void keep_classes(const std::string& root, std::vector<PictureFolder>& folders);

}  // namespace tandem::internal
