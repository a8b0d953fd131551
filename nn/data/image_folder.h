// Pictures in a folder for each class, at any depth below that:
//
//   root/cats/1.jpg
//   root/dogs/puppies/2.png
//
// Classes and pictures are in torchvision's order. As there, a folder with no
// pictures is an error. Pictures beside the classes are left out, with a
// warning. A flat folder of pictures is one class, ".".
//
// Hidden files and folders are left out, and so is a file that neither its name
// nor its contents mark as a picture. One in a format that load_image() cannot
// read stays in, so that it is reported by name and not silently lost.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "autograd/tensor.h"
#include "nn/io/image.h"

namespace tandem::data {

struct ImageFolderOptions {
  bool allow_empty = false;  // A folder with no pictures is a class too.
};

class ImageFolder {
 public:
  struct Sample {
    std::string path;
    int64_t label;
  };

  // Lists the pictures, and throws if there are none.
  explicit ImageFolder(const std::string& root, LoadImageOptions options = {},
                       ImageFolderOptions folder_options = {});

  int64_t size() const { return std::ssize(samples_); }
  const std::vector<std::string>& classes() const { return classes_; }
  const std::vector<Sample>& samples() const { return samples_; }

  Tensor image(int64_t index) const;  // uint8 [channels, H, W].
  Tensor label(int64_t index) const;  // int64 [].

 private:
  const Sample& sample(int64_t index) const;
  void add_class(const std::string& name, std::vector<std::string> paths);

  LoadImageOptions options_;
  std::vector<std::string> classes_;
  std::vector<Sample> samples_;
};

}  // namespace tandem::data
