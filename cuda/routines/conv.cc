#include <optional>

#include "cuda/control.h"
#include "cuda/executables.h"
#include "cuda/routines/conv_plan.h"
#include "tensor/ir/matrices.h"

namespace tandem::internal::cuda {
namespace {

constexpr int kContenders = 10;

// A plan's launch, which must be submitted while its workspace is held.
struct Prepared {
  Prepared(Gpu& gpu, const std::shared_ptr<const ConvPlan>& plan,
           const std::array<void*, 3>& pointers) {
    void* workspace =
        plan->workspace_bytes() > 0
            ? buffer.emplace(gpu.memory.allocator(), plan->workspace_bytes())
                  .data()
            : nullptr;
    launch = LibraryLaunch{LibraryLaunch::Kind::kConv,
                           {word_of(plan.get())},
                           {{pointers[0]},
                            {pointers[1]},
                            written(pointers[2]),
                            written(workspace)},
                           [=, handle = gpu.cudnn_handle()] {
                             plan->enqueue(handle, pointers, workspace);
                           }};
  }

  std::optional<Buffer> buffer;
  Launch launch;
};

class Conv final : public Executable {
 public:
  Conv(Gpu& gpu, ConvPlans& plans, const OpSpec& spec)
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
    const std::array pointers{operands[0], operands[1], operands[2]};
    const int64_t bits =
        word_of(pointers[0]) | word_of(pointers[1]) | word_of(pointers[2]) | 16;
    const bool timed = settings.conv_benchmark && !settings.deterministic;
    const ConvDemands demands{bits & -bits, settings.conv_allow_tf32,
                              settings.deterministic, timed ? kContenders : 1};
    Key key = key_;
    key.insert(key.end(), {demands.alignment, demands.allow_tf32,
                           demands.deterministic, demands.contenders});

    Stream& stream = gpu_.stream;
    const Stream::Lock lock = stream.lock();
    const auto trial = [&](const ConvPlan& candidate) {
      const Prepared prepared(gpu_, std::make_shared<ConvPlan>(candidate),
                              pointers);
      if (timed) {
        return stream.time(prepared.launch);
      }
      stream.try_out(prepared.launch);
      return 0.0;
    };
    const std::shared_ptr<const ConvPlan> plan = plans_.find_or_make(key, [&] {
      if (plans_.full()) {
        stream.synchronize();  // The plan to be evicted may still be running.
      }
      return std::make_shared<ConvPlan>(ConvPlan::choose(
          gpu_.libraries.cudnn, gpu_.cudnn_handle(), spec_, demands, trial));
    });
    stream.submit(Prepared(gpu_, plan, pointers).launch);
  }

 private:
  Gpu& gpu_;
  ConvPlans& plans_;
  OpSpec spec_;
  Key key_;
  std::unique_ptr<Executable> product_;
};

}  // namespace

std::unique_ptr<Executable> prepare_conv(Gpu& gpu, ConvPlans& plans,
                                         const OpSpec& spec) {
  return std::make_unique<Conv>(gpu, plans, spec);
}

}  // namespace tandem::internal::cuda
