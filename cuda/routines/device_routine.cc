#include "cuda/routines/device_routine.h"

#include <algorithm>
#include <utility>

#include "absl/strings/substitute.h"
#include "cuda/device/sources.h"

namespace tandem::internal::cuda {

Routine::Routine(Gpu& gpu, const OpSpec& spec, std::string_view source,
                 std::string_view function, int64_t threads,
                 const KernelArguments& sizes, size_t workspaces)
    : stream_(gpu.stream), inputs_(spec.inputs.size()) {
  int64_t largest = 0;
  for (const auto* operands : {&spec.inputs, &spec.outputs}) {
    for (const OperandType& operand : *operands) {
      largest = std::max(largest, extent(operand.layout));
    }
  }
  function_ = gpu.functions.find(absl::Substitute(
      "$0\nusing Given = Arguments<$1, $2>;\n"
      "extern \"C\" __global__ void __launch_bounds__(kMaxThreads, 1) "
      "kernel(const Given a) { $3(a); }\n",
      source, type_name(spec.dtype), index_type(largest), function));
  launch_.function = *function_;
  launch_.block.x = std::min(threads, kMaxThreads);
  launch_.grid.x = (threads + kMaxThreads - 1) / kMaxThreads;
  launch_.arguments.resize(spec.inputs.size() + spec.outputs.size() +
                           workspaces);
  launch_.arguments.push_back(threads);
  launch_.arguments.insert(launch_.arguments.end(), sizes.begin(), sizes.end());
}

void Routine::run(std::span<void* const> operands) const {
  KernelLaunch launch = launch_;
  std::ranges::transform(operands, launch.arguments.begin(), word_of);
  for (size_t i = 0; i < operands.size(); ++i) {
    launch.footprint.push_back({operands[i], /*writes=*/i >= inputs_});
  }
  stream_.submit(std::move(launch));
}

}  // namespace tandem::internal::cuda
