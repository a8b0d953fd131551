#include "cuda/routines/device_function.h"

#include <algorithm>
#include <utility>

#include "absl/strings/substitute.h"

namespace tandem::internal::cuda {
namespace {

int64_t largest_extent(const OpSpec& spec) {
  int64_t largest = 0;
  for (const auto* operands : {&spec.inputs, &spec.outputs}) {
    for (const auto& [dtype, is_scalar, layout] : *operands) {
      largest = std::max({largest, extent(layout), numel(layout.shape)});
    }
  }
  return largest;
}

}  // namespace

DeviceFunction::DeviceFunction(Gpu& gpu, const OpSpec& spec,
                               const DeviceCall& call)
    : stream_(gpu.stream),
      inputs_(call.inputs > 0 ? call.inputs : spec.inputs.size()) {
  const int64_t extent = std::max(largest_extent(spec), call.threads);
  const size_t pointers = call.pointers > 0
                              ? call.pointers
                              : spec.inputs.size() + spec.outputs.size();
  function_ = LazyFunction(
      gpu.functions,
      absl::Substitute(
          "$0\nusing Given = Arguments<$1, $2>;\n"
          "static_assert(sizeof(Given) == 8 * $4);\n"
          "extern \"C\" __global__ void __launch_bounds__(kMaxThreads, 1) "
          "kernel(const Given a) { $3(a); }\n",
          call.source, type_name(spec.dtype), index_type(extent), call.function,
          pointers + 1 + call.sizes.size()));
  launch_.block.x = std::min(call.threads, kMaxThreads);
  launch_.grid.x = divide_up(call.threads, kMaxThreads);
  launch_.arguments.resize(pointers);
  launch_.arguments.push_back(call.threads);
  launch_.arguments.insert(launch_.arguments.end(), call.sizes.begin(),
                           call.sizes.end());
}

void DeviceFunction::run(std::span<void* const> pointers) const {
  const Stream::Lock lock = stream_.lock();
  KernelLaunch launch = launch_;
  launch.function = function_.get();
  std::ranges::transform(pointers, launch.arguments.begin(), word_of);
  for (size_t i = 0; i < pointers.size(); ++i) {
    launch.footprint.push_back({pointers[i], /*writes=*/i >= inputs_});
  }
  stream_.submit(std::move(launch));
}

}  // namespace tandem::internal::cuda
