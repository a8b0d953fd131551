// What --data names: IDX files, a folder of pictures, or with no flag
// Fashion-MNIST.
//
// A folder with `train` in it, beside one of `val`, `valid`, `validation` and
// `test`, is split as those say.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "demos/support/fashion_mnist.h"
#include "tandem.h"

namespace tandem::demos {

class Pictures {
 public:
  // For a classifier. From a folder that is not split, every tenth picture is
  // for testing.
  Pictures(const std::string& data, Split split);

  // The training pictures, with none held out.
  explicit Pictures(const std::string& data);

  int64_t size() const { return labels_.size(0); }
  bool is_folder() const { return !paths_.empty(); }
  const std::vector<std::string>& classes() const { return classes_; }
  const Tensor& labels() const { return labels_; }  // int64 [N].

  Tensor image(int64_t index) const;  // uint8 [1 or 3, H, W].

  // All of them as uint8 [N, C, side, side], resized and cropped to the middle.
  // C is 1 if every one is grey.
  Tensor squares(int64_t side) const;

 private:
  void open(const std::string& data, Split split, bool holds_out);
  void open_folder(const std::string& root, Split split, bool holds_out);

  std::vector<std::string> classes_;
  Tensor labels_;
  Tensor pixels_;                   // Of IDX files,
  std::vector<std::string> paths_;  // or of a folder.
};

}  // namespace tandem::demos
