// Writes NumPy's .npy files.
#pragma once

#include <string>

#include "autograd/tensor.h"

namespace tandem {

// Saves a tensor of any shape, strides and dtype for numpy.load. The file
// appears whole or not at all: on an Error, what `path` held is untouched.
void save_npy(const Tensor& tensor, const std::string& path);

}  // namespace tandem
