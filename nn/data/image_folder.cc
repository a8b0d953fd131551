#include "nn/data/image_folder.h"

#include <new>
#include <utility>

#include "autograd/factories.h"
#include "nn/data/picture_files.h"
#include "tensor/fail.h"

namespace tandem::data {

ImageFolder::ImageFolder(const std::string& root, LoadImageOptions options,
                         ImageFolderOptions folder_options) try
    : options_(options) {
  const std::vector<internal::PictureFolder> all =
      internal::find_pictures(root);
  std::vector<internal::PictureFolder> folders = all;
  keep_classes(root, folders);
  if (folders.empty()) {
    internal::fail_as<FileError>("ImageFolder: found no pictures in ", root);
  }
  if (folders[0].name == internal::kRootName) {
    add_class(folders[0].name, std::move(folders[0].paths));
    return;
  }
  for (const auto& [name, paths] : all) {
    // Skipping an empty class would shift the labels relative to other splits.
    if (paths.empty() && !folder_options.allow_empty) {
      internal::fail_as<FileError>(
          "ImageFolder: the class \"", name, "\" in ", root,
          " has no pictures; remove its folder, or pass {.allow_empty = true}");
    }
    if (name != internal::kRootName) {
      add_class(name, paths);
    }
  }
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>(
      "ImageFolder: out of memory for the names in ", root);
}

void ImageFolder::add_class(const std::string& name,
                            std::vector<std::string> paths) {
  for (std::string& path : paths) {
    samples_.push_back({std::move(path), std::ssize(classes_)});
  }
  classes_.push_back(name);
}

const ImageFolder::Sample& ImageFolder::sample(int64_t index) const {
  if (index < 0 || index >= size()) {
    internal::fail("ImageFolder: index ", index, " is out of range for ",
                   size(), " pictures");
  }
  return samples_[index];
}

Tensor ImageFolder::image(int64_t index) const {
  return load_image(sample(index).path, options_);
}

Tensor ImageFolder::label(int64_t index) const {
  return tensor(std::vector{sample(index).label}, {});
}

}  // namespace tandem::data
