// Writes pictures.
#pragma once

#include <string>

#include "autograd/tensor.h"

namespace tandem {

// Saves uint8 [1, H, W] as a grey PNG, or uint8 [3, H, W] as an RGB one,
// whatever the extension of `path`. The file appears whole or not at all: on an
// Error, what `path` held is untouched.
void save_image(const Tensor& image, const std::string& path);

}  // namespace tandem
