// Convolution and its two gradients, by oneDNN's direct algorithm.
#include <cstring>

#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/onednn.h"
#include "tensor/cpu/process/host_memory.h"

namespace tandem::internal::cpu {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;

memory::desc describe_weight(const ConvProblem& problem, bool any_layout) {
  const Sliding& s = problem.sliding;
  const auto [height, width] = s.window.kernel;
  const int64_t groups = s.window.groups;
  if (groups == 1) {
    return {{s.out_channels, s.channels, height, width},
            type_of(problem.dtype),
            any_layout ? Tag::any : Tag::ohwi};
  }
  return {{groups, s.out_channels / groups, s.channels / groups, height, width},
          type_of(problem.dtype),
          any_layout ? Tag::any : Tag::gohwi};
}

dnnl::primitive_desc describe_conv(const ConvProblem& problem) {
  const Sliding& s = problem.sliding;
  const memory::desc input({s.batch, s.channels, s.size.height, s.size.width},
                           type_of(problem.dtype), Tag::nhwc);
  const memory::desc output(
      {s.batch, s.out_channels, s.out_size.height, s.out_size.width},
      type_of(problem.dtype), Tag::nhwc);
  const memory::desc weight = describe_weight(problem, /*any_layout=*/true);
  const Window& w = s.window;
  const memory::dims stride{w.stride.height, w.stride.width};
  const memory::dims gaps{w.dilation.height - 1, w.dilation.width - 1};
  const memory::dims padding{w.padding.height, w.padding.width};
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  dnnl::convolution_forward::primitive_desc forward(
      engine(), dnnl::prop_kind::forward_training, kDirect, input, weight,
      output, stride, gaps, padding, padding, primitive_attributes());
  switch (problem.op) {
    case Op::kConvInputGrad:
      return dnnl::convolution_backward_data::primitive_desc(
          engine(), kDirect, input, weight, output, stride, gaps, padding,
          padding, forward, primitive_attributes());
    case Op::kConvWeightGrad:
      return dnnl::convolution_backward_weights::primitive_desc(
          engine(), kDirect, input, weight, output, stride, gaps, padding,
          padding, forward, primitive_attributes());
    default:
      return forward;
  }
}

// oneDNN keeps weights in a blocked layout of its choice. They are reordered on
// the way in, and their gradient on the way out. oneDNN may leave a sum of no
// terms unwritten, so memory that could hold one is zeroed first.
class DirectConv final : public Executable {
 public:
  explicit DirectConv(const ConvProblem& problem) : op_(problem.op) {
    const dnnl::primitive_desc description = describe_conv(problem);
    conv_ = Primitive(description);
    const bool outward = op_ == Op::kConvWeightGrad;
    const memory::desc plain = describe_weight(problem, false);
    const memory::desc blocked = outward ? description.diff_weights_desc(0)
                                         : description.weights_desc(0);
    blocked_bytes_ = static_cast<int64_t>(blocked.get_size());
    if (!outward && has_empty_sums(op_, problem.sliding)) {
      cleared_bytes_ = (op_ == Op::kConv ? description.dst_desc(0)
                                         : description.diff_src_desc(0))
                           .get_size();
    }
    reorder_ = Primitive(dnnl::reorder::primitive_desc(
        engine(), outward ? blocked : plain, engine(),
        outward ? plain : blocked, primitive_attributes()));
  }

  void run(std::span<void* const> operands) const override {
    const Buffer workspace = take_workspace(blocked_bytes_);
    const void* blocked = workspace.data();
    if (op_ == Op::kConvWeightGrad) {
      std::memset(workspace.data(), 0, blocked_bytes_);
      conv_.run({{DNNL_ARG_DIFF_DST, operands[0]},
                 {DNNL_ARG_SRC, operands[1]},
                 {DNNL_ARG_DIFF_WEIGHTS, blocked}},
                /*clear_scratchpad=*/true);
      reorder_.run({{DNNL_ARG_FROM, blocked}, {DNNL_ARG_TO, operands[2]}});
      return;
    }
    const bool forward = op_ == Op::kConv;
    std::memset(operands[2], 0, cleared_bytes_);
    reorder_.run({{DNNL_ARG_FROM, operands[1]}, {DNNL_ARG_TO, blocked}});
    conv_.run({{forward ? DNNL_ARG_SRC : DNNL_ARG_DIFF_DST, operands[0]},
               {DNNL_ARG_WEIGHTS, blocked},
               {forward ? DNNL_ARG_DST : DNNL_ARG_DIFF_SRC, operands[2]}});
  }

 private:
  Op op_;
  Primitive conv_;
  Primitive reorder_;
  int64_t blocked_bytes_;
  size_t cleared_bytes_ = 0;  // Bytes of the result to zero first.
};

}  // namespace

std::unique_ptr<Executable> make_direct_conv(const ConvProblem& problem) {
  return std::make_unique<DirectConv>(problem);
}

std::unique_ptr<Executable> prepare_direct_conv(const ConvProblem& problem) {
  return prepare_onednn(
      problem.op, problem.dtype,
      [problem] { return make_direct_conv(problem); },
      [problem] { return prepare_unfolded_conv(problem); });
}

}  // namespace tandem::internal::cpu
