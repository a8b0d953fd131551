// What --data names: IDX files, a folder of pictures, or with no flag
// Fashion-MNIST.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "demos/support/fashion_mnist.h"
#include "demos/support/training_flags.h"
#include "tandem.h"

namespace tandem::demos {

class Pictures {
 public:
  explicit Pictures(const LabelledImages& stored);
  Pictures(std::vector<std::string> classes, std::vector<std::string> paths,
           const std::vector<int64_t>& labels);

  int64_t size() const { return labels_.size(0); }
  bool is_folder() const { return !pixels_.defined(); }
  const std::vector<std::string>& classes() const { return classes_; }
  const Tensor& labels() const { return labels_; }  // int64 [N].

  Tensor image(int64_t index) const;  // uint8 [1 or 3, H, W].

  // All of them as uint8 [N, C, side, side], resized and cropped to the middle.
  // C is 1 if every one is grey.
  Tensor squares(int64_t side) const;

 private:
  std::vector<std::string> classes_;
  Tensor labels_;
  Tensor pixels_;                   // Of IDX files,
  std::vector<std::string> paths_;  // or of a folder.
};

bool is_picture_folder(const std::string& data);

// The training pictures, with none held out.
Pictures open_pictures(const TrainingFlags& flags);

struct LabelledPictures {
  Pictures training, test;
};

// For a classifier. From a folder that is not split, every tenth picture is for
// testing. With --resume, it throws unless the classes are the checkpoint's.
LabelledPictures open_labelled_pictures(const TrainingFlags& flags);

}  // namespace tandem::demos
