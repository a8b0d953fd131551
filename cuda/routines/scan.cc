// kScan. cuda/device/scan.h explains the method.
#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/substitute.h"
#include "cuda/executables.h"
#include "cuda/routines/device_function.h"

namespace tandem::internal::cuda {
namespace {

constexpr std::string_view kScanSource =
#include "cuda/device/scan.inc"
    ;
constexpr int64_t kScanLanes = 4;  // As in the source.
// Lines that lie side by side share a block, so that its loads fill sectors.
constexpr int64_t kMaxAdjacentLines = 8;
constexpr int64_t kScanBlocksPerMultiprocessor = 2;

class Scan final : public Executable {
 public:
  Scan(Gpu& gpu, const OpSpec& spec) : gpu_(gpu) {
    const Shape& shape = spec.output().layout.shape;
    const int64_t lines = shape[0] * shape[2], size = shape[1];
    const int64_t threads = threads_for(  // Of a line.
        divide_up(size, kScanLanes),
        kMaxThreads / threads_for(shape[2], kMaxAdjacentLines));
    const int64_t groups = divide_up(lines, kMaxThreads / threads);
    const int64_t tiles = divide_up(size, threads * kScanLanes);
    const int64_t wanted = kScanBlocksPerMultiprocessor *
                           gpu.stream.properties().multiprocessors / groups;
    const int64_t tiles_each =
        divide_up(tiles, std::clamp<int64_t>(wanted, 1, threads));
    const int64_t segments = divide_up(tiles, tiles_each);

    const bool has_factors = spec.inputs.size() == 2;
    const auto call = [&](bool writes_out) -> DeviceCall {
      return {
          .source = kScanSource,
          .function = absl::Substitute("scan<$0, $1>",
                                       has_factors ? "Recurrence" : "Addition",
                                       writes_out),
          .threads = groups * segments * kMaxThreads,
          .sizes = {lines, size, divisor_word(shape[2]),
                    spec.attributes.as<ScanAttributes>().reversed,
                    divisor_word(segments), tiles_each * threads * kScanLanes,
                    shape[2] == 1 ? threads : kMaxThreads / threads},
          .pointers = 4,
          .inputs = writes_out ? 3U : 2U};
    };
    scan_.emplace(gpu, spec, call(/*writes_out=*/true));
    if (segments > 1) {
      compose_.emplace(gpu, spec, call(/*writes_out=*/false));
      step_bytes_ = lines * segments * 3 * size_of(spec.dtype);
    }
  }

  // The terms' pointer stands in for what is not read.
  void run(std::span<void* const> operands) const override {
    void* const factors = operands[operands.size() - 2];
    if (!compose_) {
      return scan_->run(
          std::array{operands[0], factors, operands[0], operands.back()});
    }
    const Stream::Lock lock = gpu_.stream.lock();
    const Buffer steps(gpu_.memory.allocator(), step_bytes_);
    const std::array<void*, 4> pointers{operands[0], factors, steps.data(),
                                        operands.back()};
    compose_->run(pointers);
    scan_->run(pointers);
  }

 private:
  Gpu& gpu_;
  std::optional<DeviceFunction> compose_, scan_;
  int64_t step_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Executable> prepare_scan(Gpu& gpu, const OpSpec& spec) {
  return std::make_unique<Scan>(gpu, spec);
}

}  // namespace tandem::internal::cuda
