// Reads IDX files, the format of MNIST and Fashion-MNIST.
#pragma once

#include <string>

#include "autograd/tensor.h"

namespace tandem {

// The array in the file at `path`, which may be gzipped whatever its name says.
// Its numbers keep their type.
//
// Throws an Error that names the file and the cause unless the file holds one
// whole array and nothing else. docs/files.md lists the limits.
Tensor load_idx(const std::string& path);

}  // namespace tandem
