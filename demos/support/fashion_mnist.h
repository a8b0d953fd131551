// Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research, 2017): 60,000
// training and 10,000 test pictures of clothes, in ten classes.
#pragma once

#include <string>

#include "tandem.h"

namespace tandem::demos {

struct LabelledImages {
  Tensor images;  // uint8 [N, 1, 28, 28], with N at least 1.
  Tensor labels;  // int64 [N], from 0 to 9.
};

enum class Split { kTrain, kTest };

// Whether `directory` has IDX images where load_fashion_mnist() looks.
bool has_idx_files(const std::string& directory);

// Reads one split from `directory`. If that is empty, the real data set is
// found or fetched, as find_or_fetch() describes.
//
// The files have their published names, such as train-images-idx3-ubyte, with
// or without .gz, and with -idx3 or the .idx3 that 7-Zip makes of it. They may
// also be under raw/, FashionMNIST/raw/ or MNIST/raw/, as torchvision has them.
// Throws an Error that names a file which is missing or does not fit the above.
LabelledImages load_fashion_mnist(Split split, const std::string& directory);

}  // namespace tandem::demos
