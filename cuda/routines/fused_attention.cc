// Attention and its gradient in a half type, on cuDNN's fused kernels.
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/substitute.h"
#include "cuda/device/sources.h"
#include "cuda/executables.h"
#include "cuda/routines/attention_plan.h"
#include "cuda/routines/cudnn_graph_builder.h"
#include "cuda/routines/cudnn_launch.h"
#include "cuda/routines/relayout.h"
#include "cuda/routines/row_kernel.h"
#include "tensor/fail.h"

namespace tandem::internal::cuda {
namespace {

constexpr std::string_view kBiasSource =
#include "cuda/device/attention_bias.inc"
    ;
constexpr std::string_view kBlindSource =
#include "cuda/device/attention_blind.inc"
    ;

// Null if cuDNN has no engine.
std::shared_ptr<const CudnnPlan> find_attention_plan(Gpu& gpu,
                                                     CudnnPlans& plans,
                                                     const AttentionSpec& spec,
                                                     const Key& key) {
  return find_plan(gpu, plans, key, [&] {
    return plan_attention(gpu.libraries.cudnn, gpu.cudnn_handle(), spec);
  });
}

// The kernels that come before and after cuDNN's if there is a mask.
class MaskKernels {
 public:
  struct Bias {
    void* values;
    void* first_seen;
  };

  MaskKernels(Gpu& gpu, const AttentionSpec& spec, const OperandType& mask)
      : spec_(spec),
        strides_(mask.layout.strides),
        shape_(bias_shape(mask.layout)),
        make_bias_(gpu, kBiasSource, "make_bias",
                   absl::Substitute("Arguments<$0, $1>", type_name(spec.dtype),
                                    type_name(mask.dtype))),
        clear_(gpu, kBlindSource, "clear_blind_queries", "Arguments") {}

  Bias make_bias(void* mask, Scratch& scratch) const {
    const int64_t rows = shape_[0] * shape_[1] * shape_[2];
    const Bias bias{scratch.take(numel(shape_), spec_.dtype),
                    scratch.take(rows, DType::kInt32)};
    make_bias_.submit(
        {word_of(bias.values), word_of(bias.first_seen), word_of(mask),
         strides_[0], strides_[1], strides_[2], strides_[3],
         spec_.is_causal() && shape_[2] > 1, shape_[1], shape_[2], shape_[3]},
        rows, {{mask}, written(bias.values), written(bias.first_seen)});
    return bias;
  }

  void clear_blind_queries(const Bias& bias, void* result,
                           void* log_sum_exp) const {
    const Shape rows{spec_.batch, spec_.heads, spec_.queries};
    const Shape steps =
        broadcast(row_major({shape_[0], shape_[1], shape_[2]}), rows).strides;
    clear_.submit(
        {word_of(result), word_of(log_sum_exp), word_of(bias.first_seen),
         steps[0], steps[1], steps[2], spec_.is_causal(), spec_.heads,
         spec_.queries, spec_.keys, spec_.value_features},
        numel(rows),
        {{bias.first_seen}, written(result), written(log_sum_exp)});
  }

 private:
  const AttentionSpec& spec_;
  Shape strides_, shape_;
  RowKernel make_bias_, clear_;
};

class FusedAttention final : public Executable, FusedOperand {
 public:
  FusedAttention(Gpu& gpu, CudnnPlans& plans, const OpSpec& op)
      : gpu_(gpu), plans_(plans), spec_(op), key_(attention_plan_key(spec_)) {
    const auto add_input = [&](size_t role, size_t position,
                               const Layout& wanted) {
      const OperandType& given = op.inputs[position];
      inputs_.push_back(
          {role, position, {gpu, given.dtype, given.layout, wanted}});
    };
    for (const size_t i : {kQuery, kKey, kValue}) {
      add_input(i, i, fused_layout(op.inputs[i].layout));
    }
    if (spec_.mask) {
      mask_.emplace(gpu, spec_, *spec_.mask);
    }
    if (spec_.has_dropout()) {
      add_input(kSeed, spec_.rng_position(), {});
      add_input(kOffset, spec_.rng_position() + 1, {});
    }
    if (spec_.is_gradient) {
      const size_t first = spec_.input_count();
      const auto packed = [&](size_t position) {
        return row_major(op.inputs[position].layout.shape);
      };
      add_input(kResultGrad, first, with_heads_inside(spec_.result_shape()));
      add_input(kResult, first + 1, packed(first + 1));
      add_input(kLogSumExp, first + 2, packed(first + 2));
    }
  }

  // The cache may have dropped the plan, so each run looks it up.
  void run(std::span<void* const> operands) const override {
    const Stream::Lock lock = gpu_.stream.lock();
    const auto plan = find_attention_plan(gpu_, plans_, spec_, key_);
    if (plan == nullptr) {
      fail("attention: cuDNN no longer builds its plan for a query ",
           spec_.query.shape, " and a key ", spec_.key.shape);
    }
    Scratch scratch(gpu_);
    std::array<void*, kCount> all{};
    for (const Input& input : inputs_) {
      all[input.role] = input.relayout.stage(operands[input.position], scratch,
                                             CudnnGraphBuilder::kAlignment);
    }
    const MaskKernels::Bias bias =
        mask_ ? mask_->make_bias(operands[3], scratch) : MaskKernels::Bias{};
    all[kBias] = bias.values;

    const size_t first_output = spec_.is_gradient ? kQueryGrad : kResult;
    std::ranges::copy(operands.last(spec_.is_gradient ? 3 : 2),
                      all.begin() + first_output);
    if (spec_.is_gradient) {
      const int64_t elements = numel(spec_.query.shape);
      all[kRowSums] = scratch.take(elements / spec_.features, DType::kFloat32);
      all[kQueryGradSums] = scratch.take(elements, DType::kFloat32);
    }
    gpu_.stream.submit(CudnnLaunch(gpu_, plan, all, first_output).launch);
    if (mask_ && !spec_.is_gradient) {
      mask_->clear_blind_queries(bias, all[kResult], all[kLogSumExp]);
    }
  }

 private:
  // An operand of the call that the plan reads, in place if it can.
  struct Input {
    size_t role, position;
    Relayout relayout;
  };

  Gpu& gpu_;
  CudnnPlans& plans_;
  const AttentionSpec spec_;
  const Key key_;
  std::vector<Input> inputs_;
  std::optional<MaskKernels> mask_;
};

}  // namespace

std::unique_ptr<Executable> prepare_fused_attention(Gpu& gpu, CudnnPlans& plans,
                                                    const OpSpec& op) {
  const Stream::Lock lock = gpu.stream.lock();
  const auto fusable = [&](const AttentionSpec& spec) {
    return is_fusable(spec, gpu.stream.properties().architecture,
                      gpu.libraries.cudnn.cudnnGetVersion());
  };
  const auto has_plan = [&](const AttentionSpec& spec) {
    return fusable(spec) &&
           find_attention_plan(gpu, plans, spec, attention_plan_key(spec)) !=
               nullptr;
  };
  const AttentionSpec spec(op);
  AttentionSpec gradient = spec;
  gradient.is_gradient = true;
  // A backward pass in blocks could neither draw cuDNN's dropout mask again,
  // nor round an additive mask as the bias does.
  const bool is_additive = spec.mask && spec.mask->dtype != DType::kBool;
  const bool passes_agree = spec.has_dropout()
                                ? has_plan(gradient)
                                : !is_additive || fusable(gradient);
  return passes_agree && has_plan(spec)
             ? std::make_unique<FusedAttention>(gpu, plans, op)
             : nullptr;
}

}  // namespace tandem::internal::cuda
