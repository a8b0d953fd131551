#include "nn/data/image_folder.h"

#include <new>
#include <utility>

#include "autograd/factories.h"
#include "nn/data/picture_files.h"
#include "tensor/fail.h"
#include "tensor/warnings.h"

namespace tandem::data {

ImageFolder::ImageFolder(const std::string& root, LoadImageOptions options) try
    : options_(options) {
  const std::vector<internal::PictureFolder> all =
      internal::find_pictures(root);
  std::vector<internal::PictureFolder> folders = all;
  keep_classes(root, folders);
  if (folders.empty()) {
    internal::fail_as<FileError>("ImageFolder: found no pictures in ", root);
  }
  // Another split may have pictures of that class, and so other labels.
  for (const auto& [name, paths] : all) {
    if (paths.empty() && folders[0].name != internal::kRootName) {
      internal::warn(
          internal::concat("ImageFolder: empty ", root, "/", name),
          internal::concat("ImageFolder: the folder \"", name, "\" in ", root,
                           " has no pictures, so it is not a class"));
    }
  }
  for (auto& [name, paths] : folders) {
    add_class(name, std::move(paths));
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
