// NumPy's .npy files.
#pragma once

#include <string>

#include "autograd/tensor.h"

namespace tandem {

// Reads versions 1 to 3, in either byte order and either memory order. Integer
// types that tensors lack are widened. Anything else, such as a pickled object
// array, is an Error that names the file and the cause.
Tensor load_npy(const std::string& path);

// Saves a tensor of any type but bfloat16, which NumPy lacks. The file appears
// whole or not at all: on an Error, what `path` held is untouched.
void save_npy(const Tensor& tensor, const std::string& path);

}  // namespace tandem
