#include <optional>

#include "cuda/control.h"
#include "cuda/executables.h"
#include "cuda/routines/conv_plan.h"
#include "cuda/routines/cudnn_launch.h"
#include "tensor/ir/matrices.h"

namespace tandem::internal::cuda {
namespace {

constexpr int kContenders = 10;

class Conv final : public Executable {
 public:
  Conv(Gpu& gpu, CudnnPlans& plans, const OpSpec& spec)
      : gpu_(gpu), plans_(plans), spec_(spec) {
    encode(spec, key_);
    // cuDNN uses very few blocks for a convolution that is really a matmul.
    if (const std::optional<OpSpec> product = as_matmul(spec)) {
      product_ = prepare_matmul(gpu, *product, /*is_conv=*/true);
    }
  }

  // The plan depends on settings and pointer alignment, so it is found here.
  void run(std::span<void* const> operands) const override {
    const tandem::cuda::Settings settings = tandem::cuda::settings();
    if (product_ != nullptr && settings.conv_as_matmul) {
      return product_->run(operands);
    }
    const int64_t bits =
        word_of(operands[0]) | word_of(operands[1]) | word_of(operands[2]) | 16;
    const bool timed = settings.conv_benchmark && !settings.deterministic;
    const ConvDemands demands{bits & -bits, settings.conv_allow_tf32,
                              settings.deterministic, timed ? kContenders : 1};
    Key key = key_;
    key.insert(key.end(), {demands.alignment, demands.allow_tf32,
                           demands.deterministic, demands.contenders});

    Stream& stream = gpu_.stream;
    const Stream::Lock lock = stream.lock();
    const auto trial = [&](const CudnnPlan& candidate) {
      const CudnnLaunch tried(gpu_, std::make_shared<CudnnPlan>(candidate),
                              operands, /*inputs=*/2);
      if (timed) {
        return stream.time(tried.launch);
      }
      stream.try_out(tried.launch);
      return 0.0;
    };
    const auto plan = find_plan(gpu_, plans_, key, [&] {
      return plan_conv(gpu_.libraries.cudnn, gpu_.cudnn_handle(), spec_,
                       demands, trial);
    });
    stream.submit(CudnnLaunch(gpu_, plan, operands, /*inputs=*/2).launch);
  }

 private:
  Gpu& gpu_;
  CudnnPlans& plans_;
  OpSpec spec_;
  Key key_;
  std::unique_ptr<Executable> product_;
};

}  // namespace

std::unique_ptr<Executable> prepare_conv(Gpu& gpu, CudnnPlans& plans,
                                         const OpSpec& spec) {
  return std::make_unique<Conv>(gpu, plans, spec);
}

}  // namespace tandem::internal::cuda
