// kCrossEntropy and kCrossEntropyGrad, on their kernels in cuda/device.
#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "cuda/executables.h"
#include "cuda/routines/device_function.h"

namespace tandem::internal::cuda {
namespace {

constexpr std::string_view kCrossEntropySource =
#include "cuda/device/cross_entropy.inc"
    ;
constexpr std::string_view kCrossEntropyGradSource =
#include "cuda/device/cross_entropy_grad.inc"
    ;

}  // namespace

std::unique_ptr<Executable> prepare_cross_entropy(Gpu& gpu,
                                                  const OpSpec& spec) {
  const Layout& logits = spec.inputs[0].layout;
  const int64_t rows = logits.shape[0], classes = logits.shape[1];
  const int64_t width = 16 / size_of(spec.dtype);
  const int64_t packs = divide_up(classes + width - 1, width);
  const double smoothing =
      spec.attributes.as<CrossEntropyAttributes>().label_smoothing;
  const auto real = [&](double value) { return real_word(value, spec.dtype); };
  if (spec.op == Op::kCrossEntropyGrad) {
    const double share = smoothing / static_cast<double>(classes);
    const int64_t each = packs >= kMaxThreads ? 2 : 1;  // Packs for a thread.
    const int64_t threads = divide_up(packs, each);
    return std::make_unique<DeviceFunction>(
        gpu, spec,
        DeviceCall{kCrossEntropyGradSource,
                   absl::StrCat("cross_entropy_grad<", each, ">"),
                   rows * threads,
                   {divisor_word(threads), classes, logits.strides[0],
                    spec.output().layout.strides[0],
                    real(1 - smoothing + share), real(share)}});
  }
  const auto threads = static_cast<int64_t>(  // Of a row.
      std::bit_floor<uint64_t>(std::min(packs, kMaxThreads)));
  return std::make_unique<DeviceFunction>(
      gpu, spec,
      DeviceCall{kCrossEntropySource,
                 smoothing > 0 ? "cross_entropy<true>" : "cross_entropy<false>",
                 padded_to(rows * threads, kMaxThreads),
                 {rows, classes, logits.strides[0], threads, real(smoothing)}});
}

}  // namespace tandem::internal::cuda
