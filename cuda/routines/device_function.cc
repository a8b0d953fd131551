#include "cuda/routines/device_function.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/substitute.h"
#include "cuda/device/sources.h"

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

Size Size::divisor(int64_t value) {
  Size size(value);
  size.divides = true;
  return size;
}

Size Size::real(double value, DType dtype) {
  return dtype == DType::kFloat64
             ? std::bit_cast<int64_t>(value)
             : int64_t{std::bit_cast<uint32_t>(static_cast<float>(value))};
}

DeviceFunction::DeviceFunction(Gpu& gpu, const OpSpec& spec,
                               const DeviceCall& call)
    : stream_(gpu.stream),
      inputs_(call.inputs > 0 ? call.inputs : spec.inputs.size()) {
  const int64_t extent = std::max(largest_extent(spec), call.threads);
  function_ = LazyFunction(
      gpu.functions,
      absl::Substitute(
          "$0\nusing Given = Arguments<$1, $2>;\n"
          "extern \"C\" __global__ void __launch_bounds__(kMaxThreads, 1) "
          "kernel(const Given a) { $3(a); }\n",
          call.source, type_name(spec.dtype), index_type(extent),
          call.function));
  launch_.block.x = std::min(call.threads, kMaxThreads);
  launch_.grid.x = divide_up(call.threads, kMaxThreads);
  launch_.arguments.resize(call.pointers > 0
                               ? call.pointers
                               : spec.inputs.size() + spec.outputs.size());
  launch_.arguments.push_back(call.threads);
  for (const Size& size : call.sizes) {
    launch_.arguments.push_back(size.divides ? divisor_word(size.value, extent)
                                             : size.value);
  }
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
