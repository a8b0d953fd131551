// Graphs for the tests of passes, recorded from ordinary tensor code.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "autograd/tensor.h"
#include "compiler/graph.h"
#include "compiler/schedule.h"

namespace tandem::internal::compiler {

// Nothing is executed. The outputs are what `body` returns or writes to.
Graph record(const std::function<std::vector<Tensor>()>& body);

// The ops of each task, as in "mul add | matmul". Semicolons separate stages.
std::string ops_by_task(const Schedule& schedule);

}  // namespace tandem::internal::compiler
