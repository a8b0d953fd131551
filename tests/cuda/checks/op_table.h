// Runs the op table's checks on the GPU.
#pragma once

#include <string>
#include <vector>

#include "tests/ops/samples.h"

namespace tandem::test {

// Values, gradients, second derivatives, layouts and compilation. Returns what
// it finds wrong.
std::vector<std::string> check_on_gpu(const Sample& sample);

}  // namespace tandem::test
