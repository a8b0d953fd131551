// kPoolSelect and kPoolScatter, on their kernels in cuda/device.
#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <string_view>

#include "absl/strings/substitute.h"
#include "cuda/executables.h"
#include "cuda/routines/device_function.h"
#include "cuda/routines/relayout.h"

namespace tandem::internal::cuda {
namespace {

constexpr std::string_view kPoolSource =
#include "cuda/device/pool.inc"
    ;

// A type that can number the places of a window.
DType place_type(Size2d kernel) {
  return kernel.height * kernel.width <= 256 ? DType::kUInt8 : DType::kInt64;
}

class Pool final : public Executable {
 public:
  Pool(Gpu& gpu, const OpSpec& spec)
      : gpu_(gpu),
        pooled_((spec.op == Op::kPoolSelect ? spec.output() : spec.inputs[0])
                    .layout.shape),
        place_type_(place_type(spec.attributes.as<Window>().kernel)),
        main_(kernel(spec, info(spec.op).name, spec.output().layout.shape)) {
    if (spec.op == Op::kPoolScatter) {
      note_peaks_.emplace(kernel(spec, "note_peaks", pooled_));
    }
  }

  void run(std::span<void* const> operands) const override {
    const Stream::Lock lock = gpu_.stream.lock();
    Scratch scratch(gpu_);
    std::array<void*, 4> pointers{operands[0], operands[1], operands[2]};
    if (note_peaks_) {
      pointers[3] = scratch.take(numel(pooled_), place_type_);
      note_peaks_->run(pointers);
    }
    main_.run(pointers);
  }

 private:
  // With a thread for each pack of `covered`.
  DeviceFunction kernel(const OpSpec& spec, std::string_view function,
                        const Shape& covered) const {
    const auto window = spec.attributes.as<Window>();
    const Shape& image = spec.inputs[1].layout.shape;
    // As many channels as divide the count and fit in 16 bytes, up to 8.
    const int64_t lanes =
        std::gcd(image[1], std::min<int64_t>(16 / size_of(spec.dtype), 8));
    return {
        gpu_,
        spec,
        {.source = kPoolSource,
         .function = spec.op == Op::kPoolSelect
                         ? absl::Substitute("$0<$1>", function, lanes)
                         : absl::Substitute("$0<$1, $2>", function, lanes,
                                            type_name(place_type_)),
         .threads = numel(covered) / lanes,
         .sizes = {divisor_word(image[1] / lanes), divisor_word(image[2]),
                   divisor_word(image[3]), divisor_word(pooled_[2]),
                   divisor_word(pooled_[3]), divisor_word(window.stride.height),
                   divisor_word(window.stride.width), window.kernel.height,
                   window.kernel.width, window.padding.height,
                   window.padding.width},
         .pointers = 4}};
  }

  Gpu& gpu_;
  Shape pooled_;
  DType place_type_;
  DeviceFunction main_;
  std::optional<DeviceFunction> note_peaks_;
};

}  // namespace

std::unique_ptr<Executable> prepare_pool(Gpu& gpu, const OpSpec& spec) {
  return std::make_unique<Pool>(gpu, spec);
}

}  // namespace tandem::internal::cuda
