#include "cuda/conv.h"

#include <optional>

#include "cuda/control.h"
#include "cuda/conv_plan.h"

namespace tandem::internal::cuda {
namespace {

class Conv final : public Executable {
 public:
  Conv(Gpu& gpu, ConvPlans& plans, const OpSpec& spec)
      : gpu_(gpu), plans_(plans), spec_(spec) {
    encode(spec, key_);
  }

  // The plan depends on the settings and on the addresses, so it is found now.
  void run(std::span<void* const> operands) const override {
    const std::array pointers{operands[0], operands[1], operands[2]};
    const int64_t bits =
        word_of(pointers[0]) | word_of(pointers[1]) | word_of(pointers[2]) | 16;
    const tandem::cuda::Settings settings = tandem::cuda::settings();
    const ConvDemands demands{bits & -bits, settings.conv_allow_tf32,
                              settings.deterministic};
    Key key = key_;
    key.insert(key.end(),
               {demands.alignment, demands.allow_tf32, demands.deterministic});

    const Stream::Lock lock = gpu_.stream.lock();
    cudnnHandle_t handle = gpu_.cudnn_handle();
    const std::shared_ptr<const ConvPlan> plan = plans_.find_or_make(key, [&] {
      if (plans_.full()) {
        gpu_.stream.synchronize();  // The plan that makes room may be running.
      }
      return std::make_shared<ConvPlan>(gpu_.libraries.cudnn, handle, spec_,
                                        demands);
    });
    std::optional<Buffer> buffer;
    void* workspace =
        plan->workspace_bytes() > 0
            ? buffer.emplace(gpu_.memory.allocator(), plan->workspace_bytes())
                  .data()
            : nullptr;
    gpu_.stream.submit(
        LibraryLaunch{LibraryLaunch::Kind::kConv,
                      {word_of(plan.get())},
                      {pointers[0], pointers[1], pointers[2], workspace},
                      [=] { plan->enqueue(handle, pointers, workspace); }});
  }

 private:
  Gpu& gpu_;
  ConvPlans& plans_;
  OpSpec spec_;
  Key key_;
};

}  // namespace

std::unique_ptr<Executable> prepare_conv(Gpu& gpu, ConvPlans& plans,
                                         const OpSpec& spec) {
  return std::make_unique<Conv>(gpu, plans, spec);
}

}  // namespace tandem::internal::cuda
